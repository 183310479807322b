#include "tools/command/run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <warpdiff/options.hpp>
#include <warpdiff/report.hpp>

#include "core/model/options.hpp"
#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/journal.hpp"
#include "tools/command/build.hpp"
#include "tools/command/foreground.hpp"
#include "tools/command/toolchain.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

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
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::to_string(fmt::join(words, " "));
}

/// Prints and publishes the report that the program left. `failure` is how the program ended.
ExitStatus conclude(ReportData data, const std::optional<std::string>& failure) {
  // What could not be checked may be why a program failed, once it has got as far as a launch.
  const Verdict verdict = verdict_of(data.findings);
  const bool is_own_failure =
      failure && verdict != Verdict::bug && (verdict == Verdict::clean || data.launches.empty());
  if (failure) {
    data.findings.push_back(
        {.kind = Kind::not_checked,
         .severity = verdict == Verdict::clean ? Severity::warning : Severity::note,
         .fact = "the program " + *failure,
         .launch = Finding::no_launch});
  }
  const Report report(std::move(data));
  print_to_stderr(render_text(report.detail_data(), "", colour_for(stderr)));
  publish(report);
  return is_own_failure ? ExitStatus::could_not_run : status_of(verdict);
}

}  // namespace

ExitStatus run_program(const RunRequest& request) {
  // A misspelt variable is better met before the build than after.
  validate(Options{});
  const Installation installation = find_installation();
  const Arguments debugger = request.debug ? debugger_command(installation) : Arguments{};
  const std::string usual_emulator = request.debug ? "debug" : "checked";
  const fs::path program = build_program(
      set_up_build(parse_build_request(request.build),
                   request.emulator.empty() ? usual_emulator : request.emulator, installation));

  const ScratchFolder scratch;
  const fs::path report = scratch.path() / "report.json";
  const std::optional<std::string> failure = run_in_foreground(
      join({debugger, {program}, request.program_arguments}), variables_for(request, report));
  if (!fs::exists(report)) {
    throw Error(
        fmt::format("the program {} before anything was checked", failure.value_or("ended")));
  }
  ReportData data = parse_record(read_text(report)).report;
  data.command = shell_line(request.command_line);
  return conclude(std::move(data), failure);
}

}  // namespace warpdiff::detail
