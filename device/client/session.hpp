#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/os/files.hpp"
#include "device/gpu.hpp"
#include "device/protocol/channel.hpp"
#include "device/protocol/messages.hpp"

namespace warpdiff::detail::device {

/// A child process whose standard input and output are sockets. The destructor kills and reaps the
/// process, so that its GPU memory is free afterwards.
class WorkerProcess {
 public:
  /// If CTest gave the test a GPU, the worker sees only that GPU. Throws std::runtime_error if the
  /// command cannot be started.
  explicit WorkerProcess(const std::vector<std::string>& command);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  [[nodiscard]] Channel channel() const { return {from_worker_.get(), to_worker_.get()}; }
  /// Also false in a fork of the process that started the worker, since the fork must not use it.
  bool is_running();
  /// How the process ended, such as "was killed by signal 9". Waits briefly for it to end.
  std::optional<std::string> ending();

 private:
  // Separate sockets, so that the worker's exit is seen even while a wrapper holds its input open.
  FileDescriptor to_worker_;
  FileDescriptor from_worker_;
  pid_t pid_ = 0;
  /// The status from waitpid, once the process has ended.
  std::optional<int> status_;
};

/// The complete input that makes a new worker run a job once, with no time-out.
Bytes lone_request(const Job& job, int gpu_architecture);

/// The client's connection to one worker, for that worker's lifetime. Calls throw LinkError, after
/// which the session cannot be used.
class Session {
 public:
  /// Starts the worker without waiting for it. Throws std::runtime_error if the start fails.
  Session(const std::vector<std::string>& command, Seconds patience)
      : process_(command), patience_(patience) {}

  /// Waits for the worker's hello. Call this once, before run().
  const GpuAvailability& greet();
  /// False if the worker has ended, or if this process is a fork of the one that started it.
  bool has_worker() { return process_.is_running(); }
  /// True if the worker was lost before it accepted a job, so that the job was not the cause.
  [[nodiscard]] bool lost_while_idle() const { return !busy_; }

  /// The worker must have a GPU.
  GpuAnswer run(const Job& job, const GpuSettings& settings);

 private:
  Request make_request(const Job& job, const GpuSettings& settings);
  [[noreturn]] void fail(const std::exception& error);

  WorkerProcess process_;
  Seconds patience_;
  GpuAvailability hello_;
  /// The checksums of the modules that the worker has been sent.
  std::set<std::uint64_t> modules_;
  Baselines baselines_;
  bool busy_ = false;
};

}  // namespace warpdiff::detail::device
