#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/os/files.hpp"
#include "device/protocol/channel.hpp"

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

}  // namespace warpdiff::detail
