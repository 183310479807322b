// `warpdiff run`, `exec` and `report`, the subcommands that print reports.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include <warpdiff/options.hpp>
#include <warpdiff/report.hpp>

#include "core/findings/facts/host.hpp"
#include "core/findings/facts/testing.hpp"
#include "core/model/options.hpp"
#include "core/model/variable_names.hpp"
#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/journal.hpp"
#include "harness/report/suppressions.hpp"
#include "tools/command/build.hpp"
#include "tools/command/foreground.hpp"
#include "tools/command/process_reports.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

/// `report` is where the processes save their reports (see harness/cudart/whole_program.cpp).
/// `recordings` is the folder for a program that has none of its own.
std::map<std::string, std::string> variables_for(const CheckRequest& request,
                                                 const fs::path& report,
                                                 const fs::path& recordings) {
  std::map<std::string, std::string> variables{{"WARPDIFF_PROGRAM_REPORT", report},
                                               {"WARPDIFF_PROGRAM_RECORDINGS", recordings}};
  if (!request.executor.empty()) {
    variables["WARPDIFF_EXECUTOR"] = request.executor;
  }
  if (!request.kernels.empty()) {
    variables["WARPDIFF_KERNELS"] = fmt::to_string(fmt::join(request.kernels, ","));
  }
  if (!request.max_launches.empty()) {
    variables["WARPDIFF_MAX_LAUNCHES"] = request.max_launches;
  }
  if (!request.budget.empty()) {
    variables["WARPDIFF_BUDGET"] = request.budget;
  }
  return variables;
}

bool has_budget(const CheckRequest& request) {
  return checking_budget() != 0 || !request.budget.empty();
}

/// The newest of a build's architectures, as "sm_86". Empty if it names none.
std::string newest_architecture(const Arguments& names) {
  int newest = 0;
  for (const std::string& name : names) {
    newest = name == "native" ? newest : std::max(newest, std::stoi(name));
  }
  return newest == 0 ? "" : fmt::format("sm_{}", newest);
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

Diagnostic failure_finding(const std::string& failure, Verdict verdict) {
  return {.kind = Kind::not_checked,
          .severity = verdict == Verdict::clean ? Severity::warning : Severity::note,
          .fact = fact::ProgramFailed{failure},
          .launch = Finding::no_launch};
}

/// Prints and publishes the program's report. `failure` is Ending::failure.
ExitStatus conclude(ReportData data, const std::optional<std::string>& failure) {
  // The failure is not blamed on the program if warpdiff found a bug, or could not check a program
  // that launched a kernel. In those cases the verdict gives the exit status.
  const Verdict verdict = verdict_of(data.findings);
  const bool is_own_failure =
      failure && verdict != Verdict::bug && (verdict == Verdict::clean || data.launches.empty());
  if (failure) {
    data.findings.push_back(failure_finding(*failure, verdict));
  }
  const Report report(std::move(data));
  print_to_stderr(harness::render_text(report.detail_data(), "", harness::colour_for(stderr)));
  harness::publish(report);
  return is_own_failure ? ExitStatus::could_not_run : status_of(verdict);
}

/// The value of LD_AUDIT that makes processes load warpdiff in place of CUDA's libraries.
std::string audit_libraries(const Installation& installation) {
  const std::string library = installation.library.parent_path() / "warpdiff/libwarpdiff_audit.so";
  if (!fs::exists(library)) {
    throw Error(fmt::format("{} is missing; install warpdiff again", library));
  }
  if (library.find(':') != std::string::npos) {
    throw Error(fmt::format("exec cannot load {}, since its path has a colon", library));
  }
  const std::string others = environment("LD_AUDIT");
  return others.empty() ? library : library + ":" + others;
}

/// Processes may change their working folder, so the paths that they are given must be absolute.
void add_absolute_paths(std::map<std::string, std::string>& variables) {
  for (const char* name : {"WARPDIFF_RECORDINGS", "WARPDIFF_SUPPRESSIONS", "WARPDIFF_SAVE_DIR",
                           "WARPDIFF_REPORT_DIR"}) {
    if (const std::string path = environment(name); !path.empty()) {
      variables[name] = fs::absolute(path);
    }
  }
}

/// Prints and publishes the merged report of a command's processes.
ExitStatus conclude(harness::TestRecord merged, const std::string& kernels,
                    const std::optional<std::string>& failure) {
  std::vector<Diagnostic>& findings = merged.report.findings;
  // If anything else is wrong, that may be why the command failed.
  const bool is_own_failure = failure && verdict_of(findings) == Verdict::clean;
  if (merged.launches == 0 && merged.report.library_calls == 0) {
    findings.push_back({.kind = Kind::not_checked,
                        .severity = Severity::warning,
                        .fact = fact::NotChecked{fact::NotChecked::no_launch, 0, kernels},
                        .launch = Finding::no_launch});
  }
  const Verdict verdict = verdict_of(findings);
  if (failure) {
    findings.push_back(failure_finding(*failure, verdict));
  }
  const Report report(merged.report);
  merged.report = report.detail_data();
  print_to_stderr(harness::render_text(merged, harness::colour_for(stderr)));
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

Options checked_options() {
  print_to_stderr(unknown_variable_warnings());
  Options options;
  validate(options);
  if (!options.suppressions.empty()) {
    harness::read_suppressions(options.suppressions);
  }
  return options;
}

ExitStatus run_program(const RunRequest& request) {
  checked_options();  // A mistake in them is reported before the slow build.
  const bool is_budgeted = has_budget(request.check);
  const Installation installation = find_installation();
  const Arguments debugger = request.debug ? debugger_command(installation) : Arguments{};
  const std::string usual_emulator = request.debug ? "debug" : "checked";
  const BuildRequest build = parse_build_request(request.build);
  const fs::path program = build_program(
      build, request.emulator.empty() ? usual_emulator : request.emulator, installation);

  const ScratchFolder scratch;
  const fs::path report = scratch.path() / "report.json";
  std::map<std::string, std::string> variables =
      variables_for(request.check, report, recordings_of(build));
  variables["WARPDIFF_PROGRAM_TARGET"] = newest_architecture(build.architectures);
  News news(scratch.path(), is_budgeted);
  const auto [failure, was_interrupted] =
      run_in_foreground(join({debugger, {program}, request.check.after_dashes}), variables, [&] {
        if (!request.debug) {
          news.tell();
        }
      });
  if (was_interrupted && !fs::exists(report)) {
    return ExitStatus::interrupted;
  }
  if (!fs::exists(report)) {
    throw Error(
        fmt::format("the program {} before anything was checked", failure.value_or("ended")));
  }
  const std::string command = shell_line(request.check.command_line);
  std::vector<ReportData> processes = read_process_reports(scratch.path());
  for (ReportData& process : processes) {
    process.command = command;
  }
  const ExitStatus status =
      processes.size() == 1
          ? conclude(std::move(processes.front()), failure)
          : conclude(harness::merge_processes(std::move(processes), command), "", failure);
  return was_interrupted ? ExitStatus::interrupted : status;
}

ExitStatus exec_command(const CheckRequest& request) {
  const Options options = checked_options();
  if (request.after_dashes.empty()) {
    throw Error("name a command to run, as in: warpdiff exec -- ./app input.txt");
  }
  const ScratchFolder scratch;
  std::map<std::string, std::string> variables =
      variables_for(request, fs::absolute(scratch.path()) / "", fs::absolute("recordings"));
  variables["LD_AUDIT"] = audit_libraries(find_installation());
  add_absolute_paths(variables);
  News news(scratch.path(), has_budget(request));
  const auto [failure, was_interrupted] =
      run_in_foreground(request.after_dashes, variables, [&] { news.tell(); });
  const ExitStatus status =
      conclude(harness::merge_processes(read_process_reports(scratch.path()),
                                        shell_line(request.command_line)),
               request.kernels.empty() ? options.kernels : variables["WARPDIFF_KERNELS"], failure);
  return was_interrupted ? ExitStatus::interrupted : status;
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
