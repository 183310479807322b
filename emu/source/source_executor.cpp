#include "emu/source/source_executor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <memory>
#include <system_error>
#include <utility>

#include <warpdiff/error.hpp>

#include "emu/source/access.hpp"
#include "emu/source/interrupts.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::size_t hook_stack_bytes = std::size_t{48} << 10;
/// Room for the kernel's arguments, and for recursion.
constexpr std::size_t spare_stack_bytes = std::size_t{128} << 10;
/// A frame of g++'s, with its red zones, may be this many times as large as the GPU's.
constexpr std::size_t stack_growth = 16;

/// Storage that is at least as aligned as any kernel parameter.
struct alignas(256) ArgumentBlock {
  std::array<std::uint8_t, 256> bytes;
};

// The host program's copy of a kernel has no hooks, so nothing stops it from crashing or from
// overwriting the program. It runs in a child process that shares only the buffers.

using End = HostBranchRun::End;

/// The child's exit statuses start here, above those that the kernel's own code is likely to use.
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

RunResult SourceExecutor::execute(const Job& job, const DeviceMemory& memory,
                                  const RunSettings& settings,
                                  std::span<const Observers> observers) const {
  std::vector<std::vector<ArgumentBlock>> argument_storage;
  std::vector<const void*> arguments;
  for (const Bytes& argument : job.arguments) {
    auto& storage = argument_storage.emplace_back(argument.size() / sizeof(ArgumentBlock) + 1);
    std::ranges::copy(argument, reinterpret_cast<std::uint8_t*>(storage.data()));
    arguments.push_back(storage.data());
  }
  const std::size_t headroom = build_.emulator_frame_bytes + hook_stack_bytes;
  const bool is_host_copy = host_kernel_ != nullptr;
  const SourceRun source{
      .invoke = invoke_,
      .kernel = is_host_copy ? host_kernel_
                             : pointer_at<void()>(image_.loaded(job.kernel->emulator_address)),
      .arguments = arguments.data(),
      .image = image_,
      .stacks = stacks_,
      .is_host_copy = is_host_copy,
      .guards_locals = build_.mode == BuildMode::locals,
      .stack_headroom = headroom,
      .stack_bytes = std::bit_ceil(2 * headroom +
                                   std::max(spare_stack_bytes, stack_growth * job.stack_bytes))};

  Run run(job, memory, settings, observers.size() == 1);
  std::vector<std::unique_ptr<Worker>> workers;
  for (const Observers& own : observers) {
    workers.push_back(std::make_unique<FiberWorker>(run, own, source));
  }
  forbid_calls_into(reinterpret_cast<Address>(invoke_));
  const SignalHandler handler = handle_kernel_signals();
  return run.execute(workers);
}

HostBranchRun run_host_branches(const Job& job, Invoker invoke, KernelAddress host_kernel,
                                RunSettings settings) {
  settings.schedule = Schedule::forward;
  settings.shows_progress = false;
  StackPools stacks;
  const SourceExecutor executor(*job.build, invoke, stacks, host_kernel);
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

}  // namespace warpdiff::detail::emu

// Declared in cuda/runtime_calls.hpp.
namespace warpdiff::detail {

using namespace emu;

void reach_device_only_code() noexcept {
  if (running_thread != nullptr) {
    exit_with(End::reached_device_only_code);
  }
}

}  // namespace warpdiff::detail
