#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>
#include "core/findings/report_data.hpp"

namespace warpdiff::detail::harness {

/// What GoogleTest says of a test.
enum class TestState { none, running, passed, failed };

using core::to_string;
std::string to_string(TestState state);
using core::to_string;

/// Lines of one source file, by number.
using Excerpt = std::map<int, std::string>;

/// All the reports of one test, merged into one of bounded size. Each file in WARPDIFF_REPORT_DIR
/// holds one record.
struct TestRecord {
  /// "Suite.Name". Empty outside a GoogleTest test.
  std::string test;
  /// Where the test is defined.
  SourcePlace place;
  TestState state = TestState::none;
  double seconds = 0;
  std::uint64_t reports = 0;
  std::uint64_t launches = 0;
  /// How many findings were duplicates of a kept one, and how many were dropped for lack of room.
  std::uint64_t repeated = 0;
  std::uint64_t omitted = 0;
  /// Holds each distinct finding once, with its launch, and one launch of each other kernel. The
  /// GPU and the seed are those of the first report that had the worst verdict.
  ReportData report;
  /// The source around the findings' places, by file.
  std::map<std::string, Excerpt> sources;
};

/// Merges a report into the record. Returns whether anything but the counts has changed.
bool add_report(TestRecord& record, const ReportData& data);

/// Merges the reports of the processes that one command started. Each finding names the processes
/// that had it, by their ReportData::command.
TestRecord merge_processes(std::vector<ReportData> processes, const std::string& command);

/// The name of the test, or else the command, or else the program.
std::string name_of(const TestRecord& record);
using core::verdict_of;
Verdict verdict_of(const TestRecord& record);
/// "12 launches; 11 repeated findings not shown".
std::string coverage_line(const TestRecord& record);

/// How many source lines are shown before and after a finding's line.
inline constexpr int context_lines = 4;

/// The source places of a finding's accesses, each followed by the places of its callers. Unknown
/// places are left out.
std::vector<SourcePlace> places_of(const Diagnostic& finding);

/// Adds the source lines around the finding's places. A file that has changed since it was compiled
/// is left out.
void add_excerpts(std::map<std::string, Excerpt>& sources, const Diagnostic& finding);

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
