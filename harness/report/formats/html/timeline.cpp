// Draws the calls around a race between commands, with a column for each stream.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/parts.hpp"

namespace warpdiff::detail::harness::html {

std::string timeline_figure(std::span<const TimelineStep> steps) {
  std::vector<std::string> lanes;
  std::string heads;
  for (const TimelineStep& step : steps) {
    if (std::ranges::count(lanes, step.lane) == 0) {
      lanes.push_back(step.lane);
      heads += fmt::format("<th>{}</th>", sentence(step.lane));
    }
  }
  std::string rows;
  for (const TimelineStep& step : steps) {
    rows += fmt::format(R"(<tr><td class="number quiet">{}</td>)",
                        step.line != 0 ? std::to_string(step.line) : "");
    for (const std::string& lane : lanes) {
      rows += lane != step.lane ? "<td></td>"
                                : fmt::format(R"(<td><span class="{}">{}{}</span></td>)",
                                              step.races ? "step races" : "step", markup(step.name),
                                              step.races ? " <b>races</b>" : "");
    }
    rows += "</tr>";
  }
  return fmt::format(
      R"(<figure class="timeline"><figcaption>The latest calls, by stream</figcaption><table>)"
      R"(<tr><th class="number">Line</th>{}</tr>{}</table><p class="quiet">Time runs downwards. )"
      "No wait lies between the two that race.</p></figure>",
      heads, rows);
}

}  // namespace warpdiff::detail::harness::html
