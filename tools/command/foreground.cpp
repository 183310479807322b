#include "tools/command/foreground.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <warpdiff/error.hpp>

#include "core/os/files.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The exit status that a shell gives for a program that cannot be executed.
constexpr int cannot_execute = 126;

sigset_t awaited_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGCHLD}) {
    ::sigaddset(&signals, signal);
  }
  return signals;
}

[[noreturn]] void exec_program(const std::filesystem::path& program, Arguments& command,
                               const std::map<std::string, std::string>& variables) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const auto& [name, value] : variables) {
    ::setenv(name.c_str(), value.c_str(), /*replace=*/1);
  }
  ::execv(program.c_str(), argument_pointers(command).data());
  std::perror(program.c_str());
  ::_exit(cannot_execute);
}

Ending wait_passing_signals_on(pid_t child, const sigset_t& signals,
                               const std::function<void()>& on_tick) {
  constexpr timespec tick{.tv_sec = 1};
  Ending ending;
  int status = 0;
  while (check_system(::waitpid(child, &status, WNOHANG), "waitpid") == 0) {
    siginfo_t signal{};
    if (::sigtimedwait(&signals, &signal, &tick) < 0) {
      on_tick();
    } else if (signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL) {
      ::kill(child, signal.si_signo);  // A signal from the terminal has already reached it.
    }
    ending.was_interrupted |= signal.si_signo == SIGINT;
  }
  ending.failure = status == 0 ? std::nullopt : std::optional(describe_ending(status));
  // A program that survives Ctrl-C, as gdb does, has not been interrupted.
  ending.was_interrupted &= status != 0;
  return ending;
}

}  // namespace

Ending run_in_foreground(Arguments command, const std::map<std::string, std::string>& variables,
                         const std::function<void()>& on_tick) {
  const std::optional<std::filesystem::path> program = find_program(command.front());
  if (!program) {
    throw Error(fmt::format("there is no program {} to run", command.front()));
  }
  const sigset_t signals = awaited_signals();
  sigset_t usual;
  ::sigprocmask(SIG_BLOCK, &signals, &usual);
  const pid_t child = check_system(::fork(), "fork");
  if (child == 0) {
    ::sigprocmask(SIG_SETMASK, &usual, nullptr);
    exec_program(*program, command, variables);
  }
  return wait_passing_signals_on(child, signals, on_tick);
}

}  // namespace warpdiff::detail::tools
