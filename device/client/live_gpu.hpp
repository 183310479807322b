#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "device/gpu.hpp"

namespace warpdiff::detail::device {

inline constexpr const char* no_worker =
    "warpdiff-worker is not in the bin/ beside warpdiff's lib/; set WARPDIFF_WORKER to its path";

/// The worker that was installed with the library. Empty if there is none.
std::vector<std::string> installed_worker();
/// The words of WARPDIFF_WORKER, or else installed_worker(). Throws Error if a quote is left open.
std::vector<std::string> default_worker_command();

class Session;

/// A real GPU. A fault makes a CUDA context unusable, and a hung kernel ends only with its process,
/// so a separate worker process drives the GPU. The worker keeps running between launches, and is
/// replaced after a fault or a time-out. From the first replacement on, a spare worker is kept
/// ready. Threads may share one LiveGpu: their launches take turns.
class LiveGpu final : public Gpu {
 public:
  static constexpr std::chrono::minutes usual_patience{2};

  /// The worker is WARPDIFF_WORKER, or else the one installed with the library. Nothing is looked
  /// up or started before the first call.
  LiveGpu();
  /// `command` starts the worker, and is empty if no worker was found. `patience` is how long the
  /// worker may take to start, and how far it may overrun a launch's time-out.
  explicit LiveGpu(std::vector<std::string> command,
                   std::chrono::duration<double> patience = usual_patience);
  ~LiveGpu() override;

  /// Starts the worker on the first call, and then caches the result. A broken worker, such as one
  /// behind a failed ssh link, is tried again until the attempts have cost ten seconds. Throws
  /// Error if WARPDIFF_WORKER cannot be split into words.
  GpuAvailability availability();

  [[nodiscard]] bool is_live() const override { return true; }
  std::vector<const Build*> builds_to_try(const Image& image) override;
  /// A time-out of 0 means no limit. The kernel's printed output is cut off after 1 MiB.
  GpuAnswer run(const Job& job, const GpuSettings& settings) override;

  /// Ends the workers, unless a launch is running. A later launch starts a new worker. Call this at
  /// exit if the LiveGpu is never destroyed.
  void end_idle_workers();

 private:
  const GpuAvailability& cached_availability();
  GpuAvailability connect();
  std::optional<GpuAvailability> promote_spare();
  void start_spare();
  GpuAnswer run_on_worker(const Job& job, const GpuSettings& settings);

  std::optional<std::vector<std::string>> command_;
  std::chrono::duration<double> patience_ = usual_patience;
  std::mutex mutex_;
  std::optional<GpuAvailability> availability_;
  std::chrono::duration<double> spent_connecting_{0};
  std::unique_ptr<Session> session_;
  bool keeps_spare_ = false;
  /// A worker that has been started, and whose hello has not been read yet.
  std::unique_ptr<Session> spare_;
};

}  // namespace warpdiff::detail::device
