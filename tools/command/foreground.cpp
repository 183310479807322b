#include "tools/command/foreground.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "core/os/files.hpp"
#include "tools/command/toolchain.hpp"

namespace warpdiff::detail {
namespace {

/// As a shell's, for a program that cannot be executed.
constexpr int cannot_execute = 126;

sigset_t awaited_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGCHLD}) {
    ::sigaddset(&signals, signal);
  }
  return signals;
}

[[noreturn]] void become(const std::filesystem::path& program, Arguments& command,
                         const std::map<std::string, std::string>& variables) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const auto& [name, value] : variables) {
    ::setenv(name.c_str(), value.c_str(), /*replace=*/1);
  }
  ::execv(program.c_str(), argument_pointers(command).data());
  std::perror(program.c_str());
  ::_exit(cannot_execute);
}

int wait_passing_signals_on(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (check_system(::waitpid(child, &status, WNOHANG), "waitpid") == 0) {
    siginfo_t signal{};
    // The terminal's own signals have reached the child already.
    if (::sigwaitinfo(&signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
        signal.si_code != SI_KERNEL) {
      ::kill(child, signal.si_signo);
    }
  }
  return status;
}

}  // namespace

std::optional<std::string> run_in_foreground(Arguments command,
                                             const std::map<std::string, std::string>& variables) {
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
    become(*program, command, variables);
  }
  const int status = wait_passing_signals_on(child, signals);
  return status == 0 ? std::nullopt : std::optional(describe_ending(status));
}

}  // namespace warpdiff::detail
