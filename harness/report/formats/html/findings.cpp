#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <set>
#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/parts.hpp"
#include "harness/report/phrases.hpp"
#include "harness/report/test_record.hpp"

namespace warpdiff::detail::harness::html {
namespace {

struct Line {
  std::string text;
  /// The operations of the accesses at this line. Empty for a line that only gives context.
  std::set<std::string> operations;
};

using Listing = std::map<int, Line>;

void add_place(std::map<std::string, Listing>& files, const SourcePlace& place,
               const std::string& operation, const TestRecord& record) {
  if (place.file.empty() || place.line < 1) {
    return;
  }
  Listing& listing = files[place.file];
  if (const auto excerpt = record.sources.find(place.file); excerpt != record.sources.end()) {
    for (auto line = excerpt->second.lower_bound(place.line - context_lines);
         line != excerpt->second.end() && line->first - place.line <= context_lines; ++line) {
      listing.try_emplace(line->first, Line{line->second});
    }
  }
  Line& line = listing[place.line];
  line.operations.insert(operation);
  if (!place.text.empty()) {
    line.text = place.text;
  }
}

std::string row_of(int number, const Line& line, bool follows_a_gap) {
  std::string tags;
  for (const std::string& operation : line.operations) {
    tags += fmt::format("<b>{}</b>", operation);
  }
  return fmt::format(R"(<tr class="{}{}"><th>{}</th><td><code>{}</code></td><td>{}</td></tr>)",
                     tags.empty() ? "context" : "hit", follows_a_gap ? " gap" : "", number,
                     markup(replaced(replaced(line.text, "\t", "    "), "\r", "")), tags);
}

std::string listings(const Diagnostic& finding, const TestRecord& record, SourcePaths& paths) {
  std::map<std::string, Listing> files;
  for (const Access& access : finding.accesses) {
    add_place(files, access.place, to_string(access.operation), record);
    for (const SourcePlace& caller : access.callers) {
      add_place(files, caller, "call", record);
    }
  }
  std::string html;
  for (const auto& [file, listing] : files) {
    std::string rows;
    int previous = listing.begin()->first;
    for (const auto& [number, line] : listing) {
      rows += row_of(number, line, number - previous > 1);
      previous = number;
    }
    html += fmt::format(R"(<table class="listing"><caption>{}</caption>{}</table>)",
                        markup(paths(file).string()), rows);
  }
  return html;
}

std::string access_table(const Diagnostic& finding) {
  std::string rows;
  for (const Access& access : finding.accesses) {
    rows += fmt::format("<tr><th>{}</th><td><code>{}</code></td><td>{}</td><td>{}</td></tr>",
                        to_string(access.operation), markup(element_of(access)),
                        performer_of(access), markup(short_place(access.place)));
  }
  return rows.empty() ? "" : fmt::format(R"(<table class="accesses">{}</table>)", rows);
}

std::string line_list(const Finding& finding) {
  std::string items;
  for (const std::string& line : further_lines(finding)) {
    items += fmt::format("<li>{}</li>", sentence(line));
  }
  return items.empty() ? "" : fmt::format("<ul>{}</ul>", items);
}

std::uint64_t rank_of(const uint3& index, const dim3& size) {
  return index.x + std::uint64_t{size.x} * (index.y + std::uint64_t{size.y} * index.z);
}

/// The threads that the finding's accesses name. This is used where no check has counted all the
/// threads, as for a fault seen only on the GPU.
InvolvedThreads named_threads(const Diagnostic& finding, const Launch& shape) {
  InvolvedThreads involved{CellMap(extent_of(shape.grid)), CellMap(extent_of(shape.block))};
  for (const Access& access : finding.accesses) {
    if (access.operation != Operation::call) {
      involved.blocks.mark(rank_of(access.block, shape.grid));
      involved.threads.mark(rank_of(access.thread, shape.block));
    }
  }
  return involved;
}

std::string thread_view(const Diagnostic& finding, const LaunchInfo* launch) {
  if (const std::vector<TimelineStep>& steps = pictures_of(finding).timeline; !steps.empty()) {
    return fmt::format(R"(<div class="figures">{}</div>)", timeline_figure(steps));
  }
  if (const std::optional<InvolvedThreads>& counted = pictures_of(finding).involved) {
    return fmt::format(R"(<div class="figures">{}</div>)", thread_figures(*counted));
  }
  const InvolvedThreads named =
      launch != nullptr ? named_threads(finding, launch->shape) : InvolvedThreads{};
  if (named.blocks.total() == 0) {
    return "";
  }
  return fmt::format(R"(<div class="figures">{}</div><p class="quiet">Only the threads that are )"
                     "named above are marked; there may be more.</p>",
                     thread_figures(named));
}

}  // namespace

std::string grouped(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) {
    digits.insert(end - 3, ",");
  }
  return digits;
}

std::string sentence(std::string_view text) {
  // An odd number of backticks means that one is part of a name, so they cannot be paired.
  if (std::ranges::count(text, '`') % 2 != 0) {
    return markup(text);
  }
  std::string html;
  bool opens = true;
  for (const char c : markup(text)) {
    if (c != '`') {
      html += c;
    } else {
      html += opens ? "<code>`" : "`</code>";
      opens = !opens;
    }
  }
  return html;
}

std::string finding_view(const Diagnostic& finding, const LaunchInfo* launch,
                         const TestRecord& record, SourcePaths& paths) {
  const Finding worded = render(finding);
  const std::string help =
      worded.help.empty()
          ? ""
          : fmt::format(R"(<p class="help"><b>Help:</b> {}</p>)", sentence(worded.help));
  const std::string source = listings(finding, record, paths);
  return fmt::format(
      R"(<article class="finding {0}" data-kind="{1}"><h4><span class="badge {0}">{0}: {2}</span> )"
      R"({3}</h4><div class="sides"><div>{4}{5}{6}{7}</div>{8}</div></article>)",
      to_string(finding.severity), to_string(finding.kind), dashed(finding.kind),
      sentence(worded.message), access_table(finding), line_list(worded), help,
      thread_view(finding, launch), source.empty() ? "" : "<div>" + source + "</div>");
}

}  // namespace warpdiff::detail::harness::html
