#include "harness/report/test_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/facts/testing.hpp"
#include "core/findings/phrases.hpp"
#include "core/os/files.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_report_file = std::size_t{1} << 30;

/// Adds a finding if the test died, or failed with clean launches, so that it does not count as
/// clean.
void report_early_end(TestRecord& record) {
  const bool has_failed = record.state == TestState::failed && verdict_of(record) == Verdict::clean;
  if (!has_failed && record.state != TestState::running) {
    return;
  }
  std::vector<Diagnostic>& findings = record.report.findings;
  findings.insert(std::ranges::find(findings, Severity::note, &Diagnostic::severity),
                  {.kind = Kind::not_checked,
                   .severity = Severity::warning,
                   .fact = fact::TestDidNotPass{has_failed},
                   .launch = Finding::no_launch});
}

TestRecord read_record_file(const fs::path& path) {
  const Bytes bytes = read_plain_file(path, largest_report_file);
  TestRecord record = parse_record(std::string(bytes.begin(), bytes.end()));
  if (record.report.program.empty()) {
    record.report.program = path.stem().string();
  }
  report_early_end(record);
  return record;
}

std::vector<fs::path> files_within(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_symlink() || !entry.is_directory()) {
        files.push_back(entry.path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot list the reports in {}: {}", printable(folder.string()),
                            error.code().message()));
  }
  std::ranges::sort(files);
  return files;
}

bool comes_before(const TestRecord& first, const TestRecord& second) {
  const Verdict verdict = verdict_of(first);
  const Verdict other = verdict_of(second);
  return verdict != other ? verdict == worse_of(verdict, other) : name_of(first) < name_of(second);
}

}  // namespace

TestRun read_test_run(const fs::path& folder) {
  TestRun run;
  for (const fs::path& path : files_within(folder)) {
    if (path.extension() != ".json") {
      run.other_files.push_back(path.string());
      continue;
    }
    try {
      run.records.push_back(read_record_file(path));
    } catch (const std::runtime_error& error) {
      run.bad_files.push_back({path.string(), error.what()});
    }
  }
  if (run.records.empty() && run.bad_files.empty()) {
    throw Error(
        fmt::format("there are no reports in {}: run the tests with WARPDIFF_REPORT_DIR set to it",
                    printable(folder.string())));
  }
  std::ranges::stable_sort(run.records, comes_before);
  return run;
}

Verdict verdict_of(const TestRun& run) {
  Verdict verdict = run.bad_files.empty() ? Verdict::clean : Verdict::inconclusive;
  for (const TestRecord& record : run.records) {
    verdict = worse_of(verdict, verdict_of(record));
  }
  return verdict;
}

std::string tally_line(const TestRun& run) {
  std::string line = counted(run.records.size(), "test");
  const char* separator = ": ";
  for (const Verdict verdict : {Verdict::bug, Verdict::inconclusive, Verdict::clean}) {
    const auto has_it = [&](const TestRecord& record) { return verdict_of(record) == verdict; };
    if (const auto count = std::ranges::count_if(run.records, has_it)) {
      line += fmt::format("{}{} {}", std::exchange(separator, ", "), count,
                          verdict == Verdict::bug ? "with a bug" : to_string(verdict));
    }
  }
  const auto has_no_gpu = [](const TestRecord& record) {
    return record.report.gpu.source == GpuSource::none;
  };
  if (const auto count = std::ranges::count_if(run.records, has_no_gpu)) {
    line += fmt::format("; {} compared no GPU", count);
  }
  if (!run.bad_files.empty()) {
    line += fmt::format("; {} could not be used", counted(run.bad_files.size(), "file"));
  }
  return line;
}

}  // namespace warpdiff::detail::harness
