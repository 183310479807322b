#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/report/test_record.hpp"

namespace warpdiff::detail::harness {

struct BadFile {
  std::string path;
  /// A phrase, such as "it is empty".
  std::string cause;
};

/// What a folder of reports holds.
struct TestRun {
  /// The worst verdicts first, then by name.
  std::vector<TestRecord> records;
  /// Report files that could not be read. Each may have held a bug, so any of them makes the run
  /// inconclusive.
  std::vector<BadFile> bad_files;
  /// Files whose names do not end in .json.
  std::vector<std::string> other_files;
};

/// Reads every report in a folder and its subfolders. Throws Error if the folder cannot be listed,
/// or holds no JSON file.
TestRun read_test_run(const std::filesystem::path& folder);

Verdict verdict_of(const TestRun& run);
/// "3 tests: 1 with a bug, 2 clean; 1 compared no GPU".
std::string tally_line(const TestRun& run);

}  // namespace warpdiff::detail::harness
