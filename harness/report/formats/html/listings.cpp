#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/parts.hpp"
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

}  // namespace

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

}  // namespace warpdiff::detail::harness::html
