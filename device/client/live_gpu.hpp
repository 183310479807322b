#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "device/gpu.hpp"
#include "device/protocol/messages.hpp"

namespace warpdiff::detail {

class Session;

/// A real GPU, driven by a worker process. The worker stays warm between launches, and is replaced
/// after one that spoilt it. From the first such launch on, a spare worker is kept ready.
/// Threads may share one LiveGpu: their launches take turns.
class LiveGpu final : public Gpu {
 public:
  /// The GPU that the worker found, or why it found none.
  using Probe = Hello;

  /// `command` starts the worker; an empty one means that none was found. `patience` is how long
  /// the worker may take to start, or beyond the time that its kernels are allowed.
  explicit LiveGpu(std::vector<std::string> command,
                   std::chrono::duration<double> patience = std::chrono::minutes(2));
  ~LiveGpu() override;

  /// The process's own, whose worker is WARPDIFF_WORKER or else the one installed with the
  /// library. Throws Error if that variable cannot be split into words.
  static LiveGpu& shared();

  /// Starts the worker on the first call, and gives the same result ever after. But a worker that
  /// is broken, as behind a link that is down, is tried again until that has cost ten seconds.
  Probe probe();
  /// A time-out of 0 is none. What the kernel prints is cut off after 1 MiB.
  GpuAnswer run(const Job& job, const GpuSettings& settings) override;

 private:
  void end_idle_workers();
  const Probe& cached_probe();
  Probe connect();
  std::optional<Probe> promote_spare();
  void start_spare();
  GpuAnswer run_on_worker(const Job& job, const GpuSettings& settings);

  std::vector<std::string> command_;
  std::chrono::duration<double> patience_;
  std::mutex mutex_;
  std::optional<Probe> probe_;
  std::chrono::duration<double> spent_probing_{0};
  std::unique_ptr<Session> session_;
  bool keeps_spare_ = false;
  /// Its hello has not been read.
  std::unique_ptr<Session> spare_;
};

}  // namespace warpdiff::detail
