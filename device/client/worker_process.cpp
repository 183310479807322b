#include "device/client/worker_process.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "core/os/process.hpp"
#include "device/client/gpu_choice.hpp"

namespace warpdiff::detail {
namespace {

/// Makes a pair of sockets, and gives the far one.
FileDescriptor connect_to(FileDescriptor& near_end) {
  std::array<int, 2> ends{};
  check_system(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  near_end = FileDescriptor(ends[0]);
  return FileDescriptor(ends[1]);
}

Arguments worker_environment() {
  Arguments variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  if (const std::optional<std::string> gpu = gpu_from_ctest()) {
    const std::string start = "CUDA_VISIBLE_DEVICES=";
    std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(start); });
    variables.push_back(start + *gpu);
  }
  return variables;
}

}  // namespace

WorkerProcess::WorkerProcess(const std::vector<std::string>& command) {
  const FileDescriptor input = connect_to(to_worker_);
  const FileDescriptor output = connect_to(from_worker_);
  Spawner spawner;
  spawner.connect(STDIN_FILENO, input.get());
  spawner.connect(STDOUT_FILENO, output.get());
  // A warm worker would otherwise hold the program's own pipes open.
  spawner.close_all_but_standard_streams();
  Arguments variables = worker_environment();
  pid_ = spawner.start(command, argument_pointers(variables).data());
}

WorkerProcess::~WorkerProcess() {
  // A worker behind a wrapper command is not the child, and ends on this hang-up.
  to_worker_ = FileDescriptor();
  if (is_running()) {
    ::kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  }
}

bool WorkerProcess::is_running() {
  if (status_) {
    return false;
  }
  int status = 0;
  const pid_t ended = ::waitpid(pid_, &status, WNOHANG);
  if (ended == pid_) {
    status_ = status;
  }
  return ended == 0;
}

std::optional<std::string> WorkerProcess::ending() {
  // A process closes its descriptors a little before it can be waited for.
  for (int tries = 0; tries < 50 && is_running(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return status_ ? std::optional(describe_ending(*status_)) : std::nullopt;
}

}  // namespace warpdiff::detail
