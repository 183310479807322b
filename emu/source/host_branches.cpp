// The host program's copy of a kernel has no hooks, so nothing stops it from crashing or from
// overwriting the program. It runs in a child process that shares only the buffers.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <csignal>
#include <system_error>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/signals.hpp"
#include "emu/source/built_ins.hpp"
#include "emu/source/source_executor.hpp"

namespace warpdiff::detail {
namespace {

using End = HostBranchRun::End;

/// Apart from the statuses that the kernel's own code is likely to exit with.
constexpr int first_exit_status = 100;

[[noreturn]] void exit_with(End end) {
  _exit(first_exit_status + static_cast<int>(end));
}

[[noreturn]] void run_in_child(const Job& job, const Executor& executor, const DeviceMemory& memory,
                               RunSettings settings) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // The emulator has already printed whatever the kernel prints.
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  restore_default_action(SIGABRT);
  restore_default_action(SIGALRM);
  alarm(static_cast<unsigned>(std::ceil(std::exchange(settings.timeout, {}).value_or(0))));

  const Observers none;
  const RunResult result = executor.execute(job, memory, settings, {&none, 1});
  if (result.halt != Halt::none || result.behaviour.faulted) {
    exit_with(End::crashed);
  }
  exit_with(result.behaviour.synchronised ? End::completed : End::completed_without_sync);
}

End wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) {
      throw Error("warpdiff: cannot wait for the run of the host branches (is SIGCHLD ignored?)");
    }
  }
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? End::timed_out : End::crashed;
  }
  for (const End end :
       {End::completed, End::completed_without_sync, End::reached_device_only_code}) {
    if (WEXITSTATUS(status) == first_exit_status + static_cast<int>(end)) {
      return end;
    }
  }
  return End::crashed;
}

}  // namespace

void reach_device_only_code() noexcept {
  if (running_thread != nullptr) {
    exit_with(End::reached_device_only_code);
  }
}

HostBranchRun run_host_branches(const Job& job, Invoker invoke, KernelAddress host_kernel,
                                RunSettings settings) {
  settings.schedule = Schedule::forward;
  settings.shows_progress = false;
  const SourceExecutor executor(*job.build, invoke, host_kernel);
  const DeviceMemory memory(job, executor, settings.fill, DeviceMemory::Use::child);
  const pid_t child = fork();
  if (child < 0) {
    throw Error(fmt::format("warpdiff: cannot start a process for the host branches: {}",
                            std::generic_category().message(errno)));
  }
  if (child == 0) {
    run_in_child(job, executor, memory, settings);
  }
  const End end = wait_for(child);
  return {end, memory.collect().bytes};
}

}  // namespace warpdiff::detail
