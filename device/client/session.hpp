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

namespace warpdiff::detail {

/// A child process whose standard input and output are each one end of a socket. It is killed and
/// reaped on destruction, so that whatever it held on the GPU is free by then.
class WorkerProcess {
 public:
  /// It is shown only the GPU that CTest gave the test, if there is one. Throws std::runtime_error
  /// if the command cannot be started.
  explicit WorkerProcess(const std::vector<std::string>& command);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  [[nodiscard]] Channel channel() const { return {from_worker_.get(), to_worker_.get()}; }
  /// False also in a fork of the process that started it, which must leave it alone.
  bool is_running();
  /// How it ended, as a phrase, if it has or does within a moment: "was killed by signal 9".
  std::optional<std::string> ending();

 private:
  // Two, so that the worker's hanging up is seen while a wrapper still holds its input.
  FileDescriptor to_worker_;
  FileDescriptor from_worker_;
  pid_t pid_ = 0;
  /// As waitpid gave it.
  std::optional<int> status_;
};

/// All the input with which a new worker runs a job once, with no time-out.
Bytes lone_request(const Job& job, int gpu_architecture);

/// The client's side of the talk with one worker, for as long as that worker lives.
/// Calls throw LinkError, after which the session is of no more use.
class Session {
 public:
  /// Starts the worker, and does not wait for it. Throws std::runtime_error if it cannot.
  Session(const std::vector<std::string>& command, Seconds patience)
      : process_(command), patience_(patience) {}

  /// Waits for the worker's hello. It is the first call, and is made once.
  const GpuAvailability& greet();
  /// False if the worker has ended, or belongs to the process that this one is a fork of.
  bool has_worker() { return process_.is_running(); }
  /// Whether the worker was lost before it took up a job, which so had no part in the loss.
  [[nodiscard]] bool lost_while_idle() const { return !busy_; }

  /// The worker must have a GPU.
  GpuAnswer run(const Job& job, const GpuSettings& settings);

 private:
  Request make_request(const Job& job, const GpuSettings& settings);
  [[noreturn]] void fail(const std::exception& error);

  WorkerProcess process_;
  Seconds patience_;
  GpuAvailability hello_;
  /// The modules that the worker has been sent.
  std::set<std::uint64_t> modules_;
  Baselines baselines_;
  bool busy_ = false;
};

}  // namespace warpdiff::detail
