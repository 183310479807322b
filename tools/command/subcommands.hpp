#pragma once

// The subcommands of the `warpdiff` command, which main.cpp calls.

#include <filesystem>
#include <string>

#include <warpdiff/finding.hpp>

#include <warpdiff/options.hpp>

#include "core/os/process.hpp"

namespace warpdiff::detail::tools {

enum class ExitStatus {
  clean = 0,
  /// The subcommand found a bug, a damaged recording or a broken installation.
  bug = 1,
  could_not_run = 2,
  inconclusive = 3,
  /// As a shell gives for a program that Ctrl-C ended.
  interrupted = 130,
};

inline ExitStatus status_of(Verdict verdict) {
  if (verdict == Verdict::bug) {
    return ExitStatus::bug;
  }
  return verdict == Verdict::clean ? ExitStatus::clean : ExitStatus::inconclusive;
}

/// The arguments of `warpdiff exec`, which `warpdiff run` has too. An empty string means that the
/// option was not given.
struct CheckRequest {
  /// The words after `--`: the command for `exec`, and the program's arguments for `run`.
  Arguments after_dashes;
  Arguments kernels;
  std::string max_launches;
  std::string budget;
  std::string executor;
  /// The whole command line, which the report prints as the way to repeat the run.
  Arguments command_line;
};

struct RunRequest {
  CheckRequest check;
  /// Sources and nvcc's options.
  Arguments build;
  /// Empty if the option was not given.
  std::string emulator;
  bool debug = false;
};

/// Builds the program, runs it with every launch checked, and prints the report.
ExitStatus run_program(const RunRequest& request);

/// Runs a command with every launch in each of its processes checked, and prints one report.
ExitStatus exec_command(const CheckRequest& request);

/// `warpdiff doctor`: prints what works on this machine, and how to mend the rest. A missing GPU is
/// a fault only if WARPDIFF_GPU asks for one.
ExitStatus run_doctor();

/// The arguments of `warpdiff report`. An empty path means that the option was not given.
struct ReportRequest {
  std::string folder;
  std::string html;
  std::string sarif;
  std::string junit;
  std::string source_root;
  /// True if the exit status is to follow the verdict.
  bool check = false;
};

/// Writes the requested files, whatever the verdict is, and prints a summary.
ExitStatus merge_reports(const ReportRequest& request);

ExitStatus list_recordings(const std::filesystem::path& folder);

/// Names each recording that cannot be used.
ExitStatus verify_recordings(const std::filesystem::path& folder);

/// Removes damaged recordings, temporary files left by interrupted writes, and recordings that the
/// tests do not use. `tests` is a command that runs all tests that use the folder, or is empty.
ExitStatus prune_recordings(const std::filesystem::path& folder, const Arguments& tests,
                            bool dry_run);

/// The options that the environment gives. Warns of unknown variables, and throws Error for a bad
/// value or a bad suppressions file.
Options checked_options();

}  // namespace warpdiff::detail::tools
