#include "tools/command/process_reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::tools {
namespace {

constexpr int seconds_between_counts = 30;

std::vector<std::filesystem::path> report_paths(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  std::erase_if(paths, [](const auto& path) { return path.extension() != ".json"; });
  std::ranges::sort(paths);
  return paths;
}

ReportData read_report(const std::filesystem::path& path) {
  return harness::parse_record(read_text(path)).report;
}

/// False for a note, and for what later work of the program may still put right.
bool is_settled(const Diagnostic& finding) {
  return finding.severity != Severity::note && finding.kind != Kind::not_checked &&
         finding.kind != Kind::unwritten_output && finding.kind != Kind::unchecked_error;
}

}  // namespace

std::vector<ReportData> read_process_reports(const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> paths = report_paths(folder);
  std::vector<ReportData> reports(paths.size());
  std::ranges::transform(paths, reports.begin(), read_report);
  return reports;
}

void News::tell() {
  std::uint64_t launches = 0;
  for (const std::filesystem::path& path : report_paths(folder_)) {
    Known& known = files_[path];
    if (const auto time = std::filesystem::last_write_time(path);
        std::exchange(known.time, time) != time) {
      const ReportData report = read_report(path);
      known.launches = report.launch_count();
      for (const Diagnostic& finding : report.findings) {
        if (const std::string line = harness::render_news(finding);
            is_settled(finding) && headlines_.insert(line).second) {
          print_to_stderr(line);
        }
      }
    }
    launches += known.launches;
  }
  if (++seconds_ % seconds_between_counts == 0 &&
      std::exchange(told_launches_, launches) + 1 < launches) {
    print_to_stderr(fmt::format("warpdiff: {} launches checked so far{}\n", launches,
                                has_budget_ ? "" : " (see --budget)"));
  }
}

}  // namespace warpdiff::detail::tools
