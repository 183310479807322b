// The warpdiff command. docs/command.md is its reference.

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <functional>

#include <warpdiff/options.hpp>

#include "core/os/standard_error.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail::tools {
namespace {

constexpr const char* run_footer =
    R"(Beside the options go the sources and nvcc's own options, and after -- the program's arguments:
  warpdiff run app.cu helper.cpp -I include -DN=64 -arch=sm_90 -- input.txt

Exit status: 0 clean, 1 a bug, 2 could not build or run, 3 inconclusive.
WARPDIFF_GPU is auto, off, require, record or replay.)";

constexpr const char* prune_footer = R"(With `-- COMMAND`, such as `-- ctest --test-dir build`, it
runs that from recordings, and if it passes also removes those that it did not use.)";

std::string check_count(const std::string& text) {
  std::uint64_t count = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, count);
  return parsed.ec == std::errc{} && parsed.ptr == end ? "" : text + " is not a whole number";
}

/// Parses the command line, and runs the subcommand that it asks for.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "warpdiff " WARPDIFF_VERSION);
    // A subcommand is not required here, so that CLI11's error names a misspelt one.
    app_.require_subcommand(0, 1);
    add_run();
    add(app_, "doctor", "Say what works on this machine, and how to mend the rest", run_doctor);
    add_report();
    add_recordings();
  }

  ExitStatus execute(const Arguments& words) {
    const auto dashes = std::ranges::find(words, "--");
    run_.command_line = words;
    run_.program_arguments = {dashes == words.end() ? dashes : dashes + 1, words.end()};
    prune_.tests = run_.program_arguments;
    try {
      // CLI11 takes the words in reverse order, and without the command's own name.
      app_.parse(Arguments(std::make_reverse_iterator(dashes), words.rend() - 1));
      if (!chosen_) {
        throw CLI::RequiredError::Subcommand(1);
      }
      if (!run_.program_arguments.empty() && !takes_tail_) {
        throw CLI::ExtrasError(run_.program_arguments);
      }
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? ExitStatus::clean : ExitStatus::could_not_run;
    }
    return chosen_();
  }

 private:
  using Action = std::function<ExitStatus()>;

  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& summary,
                const Action& action) {
    return *parent.add_subcommand(name, summary)->callback([this, action] { chosen_ = action; });
  }

  /// A callback for the subcommands that accept words after `--`.
  std::function<void(std::size_t)> take_tail() {
    return [this](std::size_t /*words_left*/) { takes_tail_ = true; };
  }

  void add_run() {
    CLI::App& run =
        add(app_, "run", "Build a CUDA program, run it, and check every launch", [this] {
          run_.build = app_.remaining(/*recurse=*/true);
          return run_program(run_);
        });
    run.allow_extras()->footer(run_footer)->preparse_callback(take_tail());
    run.add_option("--kernels,--kernel", run_.kernels,
                   "Check only these kernels; * matches any text")
        ->type_name("NAME,...")
        ->allow_extra_args(false);
    run.add_option("--max-launches", run_.max_launches, "Check only the first N launches")
        ->type_name("N")
        ->check(check_count);
    run.add_option("--emulator", run_.emulator, "The emulator's build (default: checked)")
        ->check(CLI::IsMember({"checked", "debug", "fast"}));
    run.add_flag("--debug", run_.debug, "Start the program in gdb, on the debug emulator");
  }

  void add_report() {
    CLI::App& report = add(app_, "report", "Merge the reports of a test run",
                           [this] { return merge_reports(report_); });
    report.add_option("DIR", report_.folder, "The run's WARPDIFF_REPORT_DIR")->required();
    report.add_option("--html", report_.html, "Write one self-contained page")->type_name("FILE");
    report.add_option("--sarif", report_.sarif, "Write SARIF 2.1.0")->type_name("FILE");
    report.add_option("--junit", report_.junit, "Write JUnit XML")->type_name("FILE");
    report
        .add_option("--source-root", report_.source_root,
                    "Give paths from here (default: their git repository)")
        ->type_name("DIR");
    report.add_flag("--check", report_.check, "Exit with 1 for a bug and 3 if inconclusive");
  }

  void add_recordings() {
    CLI::App& recordings = *app_.add_subcommand("recordings", "Look after a folder of recordings");
    recordings.require_subcommand(1);
    CLI::App& list = add(recordings, "list", "Show what each one holds",
                         [this] { return list_recordings(folder_); });
    CLI::App& verify = add(recordings, "verify", "Name those that are damaged, and exit with 1",
                           [this] { return verify_recordings(folder_); });
    CLI::App& prune = add(recordings, "prune", "Remove those that are damaged or unused",
                          [this] { return prune_recordings(folder_, prune_); });
    prune.footer(prune_footer)->preparse_callback(take_tail());
    prune.add_flag("--dry-run", prune_.dry_run, "Only name them");
    for (CLI::App* subcommand : {&list, &verify, &prune}) {
      subcommand->add_option("DIR", folder_, "Default: WARPDIFF_RECORDINGS, else ./recordings");
    }
  }

  CLI::App app_{"Runs CUDA kernels on a checking emulator and on a GPU, and says what is wrong.",
                "warpdiff"};
  Action chosen_;
  bool takes_tail_ = false;
  RunRequest run_;
  ReportRequest report_;
  std::string folder_ = default_recordings().empty() ? "recordings" : default_recordings();
  PruneRequest prune_;
};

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
    return static_cast<int>(CommandLine().execute({arguments, arguments + count}));
  } catch (const ToolFailure& failure) {
    print_to_stderr(failure.output());
    print_error(failure.what());
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return static_cast<int>(ExitStatus::could_not_run);
}
