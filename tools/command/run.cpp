// `warpdiff run` and `warpdiff report`, the two subcommands that print reports.

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <warpdiff/options.hpp>
#include <warpdiff/report.hpp>

#include "core/findings/facts/testing.hpp"
#include "core/model/options.hpp"
#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/journal.hpp"
#include "tools/command/build.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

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

[[noreturn]] void exec_program(const fs::path& program, Arguments& command,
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
    // A signal from the terminal (SI_KERNEL) has already reached the child.
    if (::sigwaitinfo(&signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
        signal.si_code != SI_KERNEL) {
      ::kill(child, signal.si_signo);
    }
  }
  return status;
}

std::map<std::string, std::string> variables_for(const RunRequest& request,
                                                 const fs::path& report) {
  std::map<std::string, std::string> variables{{"WARPDIFF_PROGRAM_REPORT", report}};
  if (!request.kernels.empty()) {
    variables["WARPDIFF_KERNELS"] = fmt::to_string(fmt::join(request.kernels, ","));
  }
  if (!request.max_launches.empty()) {
    variables["WARPDIFF_MAX_LAUNCHES"] = request.max_launches;
  }
  return variables;
}

Arguments debugger_command(const Installation& installation) {
  if (!find_program("gdb")) {
    throw Error("--debug needs gdb on the PATH: apt-get install gdb");
  }
  return {"gdb", "-quiet", "-x", installation.library.string() + "-gdb.py", "--args"};
}

std::string shell_line(Arguments words) {
  std::ranges::transform(words, words.begin(), harness::shell_word);
  return fmt::to_string(fmt::join(words, " "));
}

/// Prints and publishes the program's report. `failure` is the result of run_in_foreground().
ExitStatus conclude(ReportData data, const std::optional<std::string>& failure) {
  // The failure is not blamed on the program if warpdiff found a bug, or could not check a program
  // that launched a kernel. In those cases the verdict gives the exit status.
  const Verdict verdict = verdict_of(data.findings);
  const bool is_own_failure =
      failure && verdict != Verdict::bug && (verdict == Verdict::clean || data.launches.empty());
  if (failure) {
    data.findings.push_back(
        {.kind = Kind::not_checked,
         .severity = verdict == Verdict::clean ? Severity::warning : Severity::note,
         .fact = fact::ProgramFailed{*failure},
         .launch = Finding::no_launch});
  }
  const Report report(std::move(data));
  print_to_stderr(harness::render_text(report.detail_data(), "", harness::colour_for(stderr)));
  harness::publish(report);
  return is_own_failure ? ExitStatus::could_not_run : status_of(verdict);
}

void save(const fs::path& path, std::string_view text) {
  // If the folder cannot be made, write_text() fails next and reports the cause.
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  write_text(path, text);
}

}  // namespace

std::optional<std::string> run_in_foreground(Arguments command,
                                             const std::map<std::string, std::string>& variables) {
  const std::optional<fs::path> program = find_program(command.front());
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
  const int status = wait_passing_signals_on(child, signals);
  return status == 0 ? std::nullopt : std::optional(describe_ending(status));
}

ExitStatus run_program(const RunRequest& request) {
  // Reports a bad WARPDIFF_* variable now, before the slow build.
  validate(Options{});
  const Installation installation = find_installation();
  const Arguments debugger = request.debug ? debugger_command(installation) : Arguments{};
  const std::string usual_emulator = request.debug ? "debug" : "checked";
  const fs::path program =
      build_program(parse_build_request(request.build),
                    request.emulator.empty() ? usual_emulator : request.emulator, installation);

  const ScratchFolder scratch;
  const fs::path report = scratch.path() / "report.json";
  const std::optional<std::string> failure = run_in_foreground(
      join({debugger, {program}, request.program_arguments}), variables_for(request, report));
  if (!fs::exists(report)) {
    throw Error(
        fmt::format("the program {} before anything was checked", failure.value_or("ended")));
  }
  ReportData data = harness::parse_record(read_text(report)).report;
  data.command = shell_line(request.command_line);
  return conclude(std::move(data), failure);
}

ExitStatus merge_reports(const ReportRequest& request) {
  const harness::TestRun run = harness::read_test_run(request.folder);
  if (!request.html.empty()) {
    save(request.html, harness::render_html(run, request.source_root));
  }
  if (!request.sarif.empty()) {
    save(request.sarif, harness::render_sarif(run, request.source_root));
  }
  if (!request.junit.empty()) {
    save(request.junit, harness::render_junit(run));
  }
  fmt::print("{}", harness::render_summary(run, harness::colour_for(stdout)));
  if (request.check) {
    return status_of(verdict_of(run));
  }
  return run.bad_files.empty() ? ExitStatus::clean : ExitStatus::could_not_run;
}

}  // namespace warpdiff::detail::tools
