// The warpdiff command. docs/reference/command.md is its reference.

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>

#include <warpdiff/options.hpp>

#include "core/os/standard_error.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail::tools {
namespace {

constexpr const char* run_footer =
    R"(Beside the options go the sources and nvcc's own options, and after -- the program's arguments:
  warpdiff run app.cu helper.cpp -I include -DN=64 -arch=sm_90 -- input.txt

Exit status: 0 clean, 1 a bug, 2 could not build or run, 3 inconclusive, 130 Ctrl-C.
WARPDIFF_GPU is auto, off, require, record or replay.)";

constexpr const char* exec_footer =
    R"(After -- goes the command. Build its programs as always, but with
  export NVCC_APPEND_FLAGS="-cudart shared -lineinfo -g"
  warpdiff exec -- ctest --test-dir build

Exit status: 0 clean, 1 a bug, 2 could not run, 3 inconclusive, 130 Ctrl-C.
WARPDIFF_GPU is auto, off, require, record or replay.)";

constexpr const char* prune_footer = R"(With `-- COMMAND`, such as `-- ctest --test-dir build`, it
runs that from recordings, and if it passes also removes those that it did not use.)";

std::string check_count(const std::string& text) {
  std::uint64_t count = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, count);
  return parsed.ec == std::errc{} && parsed.ptr == end ? "" : text + " is not a whole number";
}

std::string check_seconds(const std::string& text) {
  constexpr double most = 1e9;
  double seconds = 0;
  const char* end = text.data() + text.size();
  const bool is_valid =
      std::from_chars(text.data(), end, seconds).ptr == end && seconds > 0 && seconds <= most;
  return is_valid ? "" : text + " is not a number of seconds above 0";
}

void add_check_options(CLI::App& subcommand, CheckRequest& request) {
  subcommand
      .add_option("--kernels,--kernel", request.kernels,
                  "Check only these kernels; * matches any text")
      ->type_name("NAME,...")
      ->allow_extra_args(false);
  subcommand.add_option("--max-launches", request.max_launches, "Check only the first N launches")
      ->type_name("N")
      ->check(check_count);
  subcommand.add_option("--budget", request.budget, "Check as much as fits in this time")
      ->type_name("SECONDS")
      ->check(check_seconds);
  subcommand
      .add_option("--executor", request.executor,
                  "Run kernels from source or from PTX (default: auto)")
      ->check(CLI::IsMember({"auto", "source", "ptx"}));
}

CLI::App* add_exec(CLI::App& app, CheckRequest& request) {
  CLI::App* exec =
      app.add_subcommand("exec", "Run a command that is already built, and check every launch");
  add_check_options(*exec->footer(exec_footer), request);
  return exec;
}

CLI::App* add_run(CLI::App& app, RunRequest& request) {
  CLI::App* run = app.add_subcommand("run", "Build a CUDA program, run it, and check every launch");
  add_check_options(*run->allow_extras()->footer(run_footer), request.check);
  run->add_option("--emulator", request.emulator, "The emulator's build (default: checked)")
      ->check(CLI::IsMember({"checked", "debug", "fast"}));
  run->add_flag("--debug", request.debug, "Start the program in gdb, on the debug emulator");
  return run;
}

CLI::App* add_report(CLI::App& app, ReportRequest& request) {
  CLI::App* report = app.add_subcommand("report", "Merge the reports of a test run");
  report->add_option("DIR", request.folder, "The run's WARPDIFF_REPORT_DIR")->required();
  report->add_option("--html", request.html, "Write one self-contained page")->type_name("FILE");
  report->add_option("--sarif", request.sarif, "Write SARIF 2.1.0")->type_name("FILE");
  report->add_option("--junit", request.junit, "Write JUnit XML")->type_name("FILE");
  report
      ->add_option("--source-root", request.source_root,
                   "Give paths from here (default: their git repository)")
      ->type_name("DIR");
  report->add_flag("--check", request.check, "Exit with 1 for a bug and 3 if inconclusive");
  return report;
}

/// Parses the command line, and runs the subcommand that it asks for.
ExitStatus execute(const Arguments& words) {
  const auto dashes = std::ranges::find(words, "--");
  const Arguments after_dashes(dashes == words.end() ? dashes : dashes + 1, words.end());
  RunRequest run_request{.check = {.after_dashes = after_dashes, .command_line = words}};
  ReportRequest report_request;
  std::string folder = default_recordings().empty() ? "recordings" : default_recordings();
  bool dry_run = false;

  CLI::App app("Runs CUDA kernels on a checking emulator and on a GPU, and says what is wrong.",
               "warpdiff");
  app.set_version_flag("--version", "warpdiff " WARPDIFF_VERSION);
  // A subcommand is not required here, so that CLI11's error names a misspelt one.
  app.require_subcommand(0, 1);
  const CLI::App* run = add_run(app, run_request);
  const CLI::App* exec = add_exec(app, run_request.check);
  const CLI::App* doctor =
      app.add_subcommand("doctor", "Say what works on this machine, and how to mend the rest");
  const CLI::App* report = add_report(app, report_request);
  CLI::App* recordings = app.add_subcommand("recordings", "Look after a folder of recordings");
  recordings->require_subcommand(1);
  CLI::App* list = recordings->add_subcommand("list", "Show what each one holds");
  CLI::App* verify =
      recordings->add_subcommand("verify", "Name those that are damaged, and exit with 1");
  CLI::App* prune = recordings->add_subcommand("prune", "Remove those that are damaged or unused");
  prune->footer(prune_footer)->add_flag("--dry-run", dry_run, "Only name them");
  for (CLI::App* subcommand : {list, verify, prune}) {
    subcommand->add_option("DIR", folder, "Default: WARPDIFF_RECORDINGS, else ./recordings");
  }

  try {
    // CLI11 takes the words in reverse order, and without the command's own name.
    app.parse(Arguments(std::make_reverse_iterator(dashes), words.rend() - 1));
    if (app.get_subcommands().empty()) {
      throw CLI::RequiredError::Subcommand(1);
    }
    if (!after_dashes.empty() && !run->parsed() && !exec->parsed() && !prune->parsed()) {
      throw CLI::ExtrasError(after_dashes);
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitStatus::clean : ExitStatus::could_not_run;
  }

  if (run->parsed()) {
    run_request.build = app.remaining(/*recurse=*/true);
    return run_program(run_request);
  }
  if (exec->parsed()) {
    return exec_command(run_request.check);
  }
  if (doctor->parsed()) {
    return run_doctor();
  }
  if (report->parsed()) {
    return merge_reports(report_request);
  }
  if (prune->parsed()) {
    return prune_recordings(folder, after_dashes, dry_run);
  }
  return list->parsed() ? list_recordings(folder) : verify_recordings(folder);
}

/// Prints an error, without doubling the prefix that the library's messages already have.
void print_error(std::string_view message) {
  constexpr std::string_view name = "warpdiff: ";
  print_to_stderr(fmt::format("{}error: {}\n", name,
                              message.substr(message.starts_with(name) ? name.size() : 0)));
}

}  // namespace
}  // namespace warpdiff::detail::tools

int main(int count, char** arguments) {
  using namespace warpdiff::detail;
  using namespace tools;
  try {
    return static_cast<int>(execute({arguments, arguments + count}));
  } catch (const ToolFailure& failure) {
    print_to_stderr(failure.output());
    print_error(failure.what());
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return static_cast<int>(ExitStatus::could_not_run);
}
