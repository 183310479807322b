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

/// The complete input that makes a new worker run a job once, with no time-out.
Bytes lone_request(const Job& job, int gpu_architecture);

/// A worker process and the client's connection to it. Calls throw LinkError, after which the
/// session cannot be used.
class Session {
 public:
  /// Starts the worker without waiting for it. If CTest gave the test a GPU, the worker sees only
  /// that GPU. Throws std::runtime_error if the start fails.
  Session(const std::vector<std::string>& command, Seconds patience);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  /// Kills and reaps the worker, so that its GPU memory is free afterwards.
  ~Session();

  /// Waits for the worker's hello. Call this once, before run().
  const GpuAvailability& greet();
  /// False if the worker has ended, or if this process is a fork of the one that started it.
  bool has_worker();
  /// True if the worker was lost before it accepted a job, so that the job was not the cause.
  [[nodiscard]] bool lost_while_idle() const { return !busy_; }

  /// The worker must have a GPU.
  GpuAnswer run(const Job& job, const GpuSettings& settings);

 private:
  [[nodiscard]] Channel channel() const { return {from_worker_.get(), to_worker_.get()}; }
  /// Throws a LinkError with the error's text and, if the worker has ended, how it ended.
  [[noreturn]] void fail(const std::exception& error);

  // Separate sockets, so that the worker's exit is seen even while a wrapper holds its input open.
  FileDescriptor to_worker_;
  FileDescriptor from_worker_;
  pid_t pid_ = 0;
  /// The status from waitpid, once the worker has ended.
  std::optional<int> status_;
  Seconds patience_;
  GpuAvailability hello_;
  /// The checksums of the modules that the worker has been sent.
  std::set<std::uint64_t> modules_;
  Baselines baselines_;
  /// The latest answer, kept for its memory.
  Bytes payload_;
  bool busy_ = false;
};

}  // namespace warpdiff::detail::device
