#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include "core/findings/report_data.hpp"

namespace warpdiff::detail {

/// What GoogleTest says of a test.
enum class TestState { none, running, passed, failed };

std::string to_string(TestState state);

/// Lines of one source file, by number.
using Excerpt = std::map<int, std::string>;

/// All the reports of one test as one, whose size is bounded. It is what a file in
/// WARPDIFF_REPORT_DIR holds.
struct TestRecord {
  /// "Suite.Name". Empty outside a GoogleTest test.
  std::string test;
  /// Where the test is defined.
  SourcePlace place;
  TestState state = TestState::none;
  double seconds = 0;
  std::uint64_t reports = 0;
  std::uint64_t launches = 0;
  /// Findings that repeated one that is kept, and those for which there was no room.
  std::uint64_t repeated = 0;
  std::uint64_t omitted = 0;
  /// Each distinct finding once. Its launches are those of the findings, and one of each other
  /// kernel. Its GPU and seed are those of the first report that has the worst verdict.
  ReportData report;
  /// The source around the findings' places, by file.
  std::map<std::string, Excerpt> sources;
};

/// Returns whether more than a count has changed.
bool add_report(TestRecord& record, const ReportData& data);

/// The test's, else the command's or the program's.
std::string name_of(const TestRecord& record);
Verdict verdict_of(const TestRecord& record);
/// "12 launches; 11 repeated findings not shown".
std::string coverage_line(const TestRecord& record);

/// The lines that are shown before and after a place.
inline constexpr int context_lines = 4;

/// The known places of its accesses, each followed by those of its callers.
std::vector<SourcePlace> places_of(const Diagnostic& finding);

/// Adds the lines around the finding's places, from each file that still has them as compiled.
void add_excerpts(std::map<std::string, Excerpt>& sources, const Diagnostic& finding);

}  // namespace warpdiff::detail
