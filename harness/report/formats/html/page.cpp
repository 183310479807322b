#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <tuple>

#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/formats/html/parts.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail::harness {
namespace html {
namespace {

/// Past this size the page shows only headlines, which keeps it under 5 MB.
constexpr std::size_t most_detailed_bytes = 3'500'000;

using FindingList = std::vector<const Diagnostic*>;

std::string badge_of(Verdict verdict) {
  return fmt::format(R"(<span class="badge {0}">{0}</span>)", to_string(verdict));
}

/// A map for each memory that the findings of one launch mark.
std::string memory_view(const FindingList& findings) {
  using Memory = std::tuple<std::string, std::uint64_t, std::uint64_t>;
  std::map<Memory, std::vector<const MemoryMap*>> memories;
  for (const Diagnostic* finding : findings) {
    for (const MemoryMap& map : pictures_of(*finding).maps) {
      const Extent items = map.elements.items();
      memories[{map.memory, items.columns, items.rows}].push_back(&map);
    }
  }
  std::string figures;
  for (const auto& [memory, maps] : memories) {
    figures += memory_figure(maps);
    for (const MemoryMap* map : maps) {
      figures += map->errors ? histogram_figure(map->memory, *map->errors) : "";
    }
  }
  return figures.empty() ? "" : fmt::format(R"(<div class="figures memories">{}</div>)", figures);
}

std::string headlines_of(const FindingList& findings) {
  std::string items;
  for (const Diagnostic* finding : findings) {
    items += fmt::format("<li><b>{}</b> {}</li>", label_of(*finding),
                         sentence(render(*finding).message));
  }
  return fmt::format(
      R"(<ul>{}</ul><p class="quiet">Details are left out, to keep the page small.</p>)", items);
}

/// Builds a section for each test that has findings. Sections have source and pictures until the
/// page reaches its size limit.
class Sections {
 public:
  explicit Sections(const std::filesystem::path& root) : paths_(root) {}

  void add(const TestRecord& record, std::size_t index) {
    html_ += fmt::format(R"(<section class="test" id="test-{}"><h2>{} {}</h2>)", index,
                         badge_of(verdict_of(record)), markup(name_of(record)));
    const ReportData& data = record.report;
    std::string circumstances = coverage_line(record) + "; " + gpu_line(data.gpu);
    if (const std::string executors = executor_line(data.executors); !executors.empty()) {
      circumstances += "; " + executors;
    }
    if (data.exploration) {
      circumstances += "; " + exploration_line(*data.exploration);
    }
    html_ += fmt::format(R"(<p class="quiet">{}</p>)", markup(circumstances));
    add_findings(record);
    html_ += fmt::format(R"(<p class="replay"><b>Replay:</b> <code>{}</code></p></section>)"
                         "\n",
                         markup(replay_command(data, record.test)));
  }

  [[nodiscard]] const std::string& html() const { return html_; }

 private:
  /// Adds the findings grouped by launch, starting with the launch of the most severe one.
  void add_findings(const TestRecord& record) {
    std::vector<std::size_t> order;
    std::map<std::size_t, FindingList> by_launch;
    for (const Diagnostic& finding : record.report.findings) {
      if (!by_launch.contains(finding.launch)) {
        order.push_back(finding.launch);
      }
      by_launch[finding.launch].push_back(&finding);
    }
    for (const std::size_t launch : order) {
      add_launch(by_launch[launch], record);
    }
  }

  void add_launch(const FindingList& findings, const TestRecord& record) {
    const LaunchInfo* launch = launch_of(*findings.front(), record.report);
    if (launch != nullptr) {
      html_ += fmt::format("<h3>{}</h3>", markup(launch_line(*launch)));
    }
    std::string details;
    if (!is_full_) {
      for (const Diagnostic* finding : findings) {
        details += finding_view(*finding, launch, record, paths_);
      }
      details += memory_view(findings);
    }
    is_full_ = is_full_ || html_.size() + details.size() > most_detailed_bytes;
    html_ += is_full_ ? headlines_of(findings) : details;
  }

  SourcePaths paths_;
  std::string html_;
  bool is_full_ = false;
};

std::string overview_row(const TestRecord& record, std::size_t index) {
  std::set<std::string> kinds;
  for (const Diagnostic& finding : record.report.findings) {
    kinds.insert(dashed(finding.kind));
  }
  if (record.report.suppressed != 0) {
    kinds.insert(fmt::format("{} suppressed", record.report.suppressed));
  }
  std::set<std::string> kernels;
  for (const LaunchInfo& launch : record.report.launches) {
    kernels.insert(markup(launch.kernel));
  }
  const std::string name = markup(name_of(record));
  return fmt::format(
      "<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td>"
      R"(<td class="number">{}</td></tr>)"
      "\n",
      badge_of(verdict_of(record)),
      record.report.findings.empty() ? name
                                     : fmt::format(R"(<a href="#test-{}">{}</a>)", index, name),
      fmt::join(kinds, ", "), fmt::join(kernels, ", "), to_string(record.report.gpu.source),
      grouped(record.launches));
}

std::string overview_table(const std::string& rows) {
  return fmt::format(
      R"(<table class="overview"><tr><th>Verdict</th><th>Test</th><th>Findings</th><th>Kernels</th>)"
      R"(<th>GPU</th><th class="number">Launches</th></tr>{}</table>)",
      rows);
}

std::string overview_of(const TestRun& run) {
  std::string with_findings;
  std::string without;
  for (std::size_t index = 0; index < run.records.size(); ++index) {
    const TestRecord& record = run.records[index];
    (record.report.findings.empty() ? without : with_findings) += overview_row(record, index);
  }
  std::string html = with_findings.empty() ? "" : overview_table(with_findings);
  if (!without.empty()) {
    html += fmt::format("<details{}><summary>Tests with no finding</summary>{}</details>",
                        with_findings.empty() ? " open" : "", overview_table(without));
  }
  return html.empty() ? "" : fmt::format(R"(<nav aria-label="Tests">{}</nav>)", html);
}

std::string bad_files_of(const TestRun& run) {
  std::string items;
  for (const BadFile& file : run.bad_files) {
    items += fmt::format("<li><code>{}</code>: {}</li>", markup(file.path), markup(file.cause));
  }
  if (items.empty()) {
    return "";
  }
  return fmt::format(R"(<section class="bad-files"><h2>{} Files that could not be used</h2>)"
                     "<ul>{}</ul></section>",
                     badge_of(Verdict::inconclusive), items);
}

}  // namespace
}  // namespace html

std::string render_html(const TestRun& run, const std::filesystem::path& root) {
  html::Sections sections(root);
  for (std::size_t index = 0; index < run.records.size(); ++index) {
    if (!run.records[index].report.findings.empty()) {
      sections.add(run.records[index], index);
    }
  }
  const Verdict verdict = verdict_of(run);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>warpdiff: {}</title>
<style>{}</style>
</head>
<body>
<header><h1>warpdiff {}</h1><p>{}</p></header>
<main>
{}{}
{}</main>
</body>
</html>
)",
                     to_string(verdict), html::style_sheet, html::badge_of(verdict),
                     tally_line(run), html::bad_files_of(run), html::overview_of(run),
                     sections.html());
}

}  // namespace warpdiff::detail::harness
