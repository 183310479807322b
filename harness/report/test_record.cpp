#include "harness/report/test_record.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <utility>
#include <warpdiff/error.hpp>
#include "core/findings/facts/testing.hpp"
#include "core/findings/phrases.hpp"
#include "core/os/files.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_context_line = 400;

/// Empty if the file cannot be read, as when the program runs on another machine.
std::vector<std::string> lines_on_disk(const std::string& file) {
  try {
    return split_lines(read_text(file));
  } catch (const Error&) {
    return {};
  }
}

constexpr std::size_t most_findings = 100;
constexpr std::size_t most_kernels = 100;

/// Findings with a lower value are kept first, so those that decide the verdict are the last to be
/// dropped.
std::pair<Severity, bool> priority_of(const Diagnostic& finding) {
  return {finding.severity, !is_inconclusive(finding.kind)};
}

/// Whether `data` represents the test better than `other`: its verdict is worse, or both are clean
/// and only `data` was compared with no GPU.
bool is_more_telling(const ReportData& data, const ReportData& other) {
  const Verdict verdict = verdict_of(data.findings);
  const Verdict theirs = verdict_of(other.findings);
  if (verdict != theirs) {
    return verdict == worse_of(verdict, theirs);
  }
  return verdict == Verdict::clean && data.gpu.source == GpuSource::none &&
         other.gpu.source != GpuSource::none;
}

void adopt_header(ReportData& kept, ReportData data) {
  data.launches = std::move(kept.launches);
  data.findings = std::move(kept.findings);
  data.suppressed = kept.suppressed;
  data.library_calls = kept.library_calls;
  data.executors = kept.executors;
  data.unlisted_launches = 0;
  data.coverage = std::move(kept.coverage);
  kept = std::move(data);
}

/// Returns whether the finding should be kept. If the record is full, this drops a less important
/// finding for it.
bool make_room_for(TestRecord& record, const Diagnostic& finding, const ReportData& data) {
  std::vector<Diagnostic>& kept = record.report.findings;
  const FindingKey key = key_of(finding);
  const auto is_same = [&](const Diagnostic& other) {
    return other.kind == finding.kind && key_of(other) == key &&
           kernel_of(other, record.report) == kernel_of(finding, data);
  };
  if (std::ranges::any_of(kept, is_same)) {
    ++record.repeated;
    return false;
  }
  if (kept.size() == most_findings) {
    ++record.omitted;
    if (priority_of(kept.back()) <= priority_of(finding)) {
      return false;
    }
    kept.pop_back();
  }
  return true;
}

/// Adds to the finding its launch's number and its replay command, since the record does not keep
/// the report that it came from.
void note_origin(Diagnostic& finding, const ReportData& data, const TestRecord& record) {
  if (data.launches.size() > 1 &&
      finding.launch < std::min(data.launches.size(), most_listed_launches)) {
    finding.details.emplace_back(fact::LaunchNumber{finding.launch, data.launch_count()});
  }
  const std::string replay = replay_command(data, record.test);
  if (replay != replay_command(record.report, record.test)) {
    finding.details.emplace_back(fact::ReplayedBy{replay});
  }
}

bool add_findings(TestRecord& record, const ReportData& data) {
  ReportData& kept = record.report;
  std::map<std::size_t, std::size_t> kept_launches;
  bool added = false;
  for (Diagnostic finding : data.findings) {
    if (!make_room_for(record, finding, data)) {
      continue;
    }
    note_origin(finding, data, record);
    if (const LaunchInfo* launch = launch_of(finding, data)) {
      const auto [entry, is_new] = kept_launches.emplace(finding.launch, kept.launches.size());
      if (is_new) {
        kept.launches.push_back(*launch);
      }
      finding.launch = entry->second;
    } else {
      finding.launch = Finding::no_launch;
    }
    add_excerpts(record.sources, finding);
    const auto position =
        std::ranges::upper_bound(kept.findings, priority_of(finding), {}, priority_of);
    kept.findings.insert(position, std::move(finding));
    added = true;
  }
  return added;
}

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

std::vector<SourcePlace> places_of(const Diagnostic& finding) {
  std::vector<SourcePlace> places;
  for (const Access& access : finding.accesses) {
    places.push_back(access.place);
    places.insert(places.end(), access.callers.begin(), access.callers.end());
  }
  std::erase_if(places, [](const auto& place) { return place.file.empty() || place.line < 1; });
  return places;
}

void add_excerpts(std::map<std::string, Excerpt>& sources, const Diagnostic& finding) {
  for (const SourcePlace& place : places_of(finding)) {
    const std::vector<std::string> lines = lines_on_disk(place.file);
    const auto count = static_cast<int>(lines.size());
    if (place.line > count || (!place.text.empty() && lines[place.line - 1] != place.text)) {
      continue;
    }
    const int last = std::min(count, place.line + context_lines);
    for (int line = std::max(1, place.line - context_lines); line <= last; ++line) {
      sources[place.file][line] = lines[line - 1].substr(0, longest_context_line);
    }
  }
}

std::string to_string(TestState state) {
  return std::array{"none", "running", "passed", "failed"}.at(static_cast<std::size_t>(state));
}

bool add_report(TestRecord& record, const ReportData& data) {
  ReportData& kept = record.report;
  const bool is_new_header = record.reports++ == 0 || is_more_telling(data, kept);
  if (is_new_header) {
    adopt_header(kept, data);
  }
  const bool found_more = add_findings(record, data);
  kept.suppressed += data.suppressed;
  kept.library_calls += data.library_calls;
  kept.executors += data.executors;
  record.launches += data.launch_count();
  kept.coverage.insert(kept.coverage.end(), data.coverage.begin(), data.coverage.end());
  for (const LaunchInfo& launch : data.launches) {
    if (kept.launches.size() < most_kernels &&
        std::ranges::count(kept.launches, launch.kernel, &LaunchInfo::kernel) == 0) {
      kept.launches.push_back(launch);
    }
  }
  return is_new_header || found_more;
}

TestRecord merge_processes(std::vector<ReportData> processes, const std::string& command) {
  std::map<std::pair<FindingKey, std::string>, fact::InProcesses> origins;
  for (const ReportData& process : processes) {
    for (const Diagnostic& finding : process.findings) {
      auto& commands = origins[{key_of(finding), kernel_of(finding, process)}].commands;
      if (std::ranges::count(commands, process.command) == 0) {
        commands.push_back(process.command);
      }
    }
  }
  const auto launching = std::ranges::find_if(
      processes, [](const ReportData& process) { return !process.launches.empty(); });
  TestRecord record;
  for (ReportData& process : processes) {
    for (Diagnostic& finding : process.findings) {
      finding.details.emplace_back(origins.at({key_of(finding), kernel_of(finding, process)}));
    }
    // A process that launched nothing does not tell whether a GPU was compared.
    if (process.launches.empty() && launching != processes.end()) {
      process.gpu = launching->gpu;
    }
    process.command = command;
    add_report(record, process);
  }
  record.report.command = command;
  return record;
}

std::string name_of(const TestRecord& record) {
  if (!record.test.empty()) {
    return record.test;
  }
  const ReportData& data = record.report;
  return data.command.empty() ? std::string(base_name(data.program)) : data.command;
}

Verdict verdict_of(const TestRecord& record) {
  return verdict_of(record.report.findings);
}

std::string coverage_line(const TestRecord& record) {
  std::string line = fmt::format("{} launch{}", record.launches, record.launches == 1 ? "" : "es");
  if (record.repeated != 0) {
    line += fmt::format("; {} not shown", counted(record.repeated, "repeated finding"));
  }
  if (record.omitted != 0) {
    line += fmt::format("; no room for {}", counted(record.omitted, "more finding"));
  }
  return line;
}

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
