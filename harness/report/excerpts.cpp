#include "harness/report/excerpts.hpp"

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/files.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t longest_context_line = 400;

/// None where the program runs away from its source.
std::vector<std::string> lines_on_disk(const std::string& file) {
  try {
    return split_lines(read_text(file));
  } catch (const Error&) {
    return {};
  }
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

}  // namespace warpdiff::detail
