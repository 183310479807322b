#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/parts.hpp"

namespace warpdiff::detail::harness::html {
namespace {

constexpr double plot_width = 396;
constexpr double plot_height = 130;
constexpr std::size_t fewest_bins = 9;
constexpr std::size_t most_bin_labels = 9;

struct Bar {
  /// `label` is drawn under the bar, and `range` is shown in the table.
  std::string label;
  std::string range;
  std::uint64_t count = 0;
  const char* style = "mismatched";
};

std::string power_of_two(std::size_t exponent) {
  constexpr std::size_t largest_in_digits = 9;
  if (exponent <= largest_in_digits) {
    return std::to_string(1U << exponent);
  }
  constexpr std::array raised{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  return fmt::format("2{}{}", raised.at(exponent / 10), raised.at(exponent % 10));
}

std::vector<Bar> bars_of(const ErrorHistogram& histogram) {
  std::size_t bins = histogram.bins.size();
  while (bins > fewest_bins && histogram.bins.at(bins - 1) == 0) {
    --bins;
  }
  const std::size_t stride = (bins + most_bin_labels - 1) / most_bin_labels;
  std::vector<Bar> bars{{"0", "0", histogram.bins.front(), "equal"}};
  for (std::size_t bin = 1; bin < bins; ++bin) {
    const std::string least = power_of_two(bin - 1);
    bars.push_back({bin % stride == 0 ? least : "",
                    bin == 1 ? least : fmt::format("{} to under {}", least, power_of_two(bin)),
                    histogram.bins.at(bin)});
  }
  if (histogram.not_finite != 0) {
    bars.resize(bars.size() + stride - 1);
    bars.push_back({"∞", "NaN or infinite", histogram.not_finite});
  }
  return bars;
}

/// Counts are on a logarithmic scale, so that one bad value shows beside millions of good ones.
std::string plot_of(const std::vector<Bar>& bars) {
  const auto level = [](std::uint64_t count) { return std::log10(count) + 0.5; };
  const std::uint64_t greatest = std::ranges::max(bars, {}, &Bar::count).count;
  const double decade = plot_height / level(std::max<std::uint64_t>(greatest, 1));
  std::string plot;
  const std::uint64_t factor = decade < plot_height / 8 ? 1000 : 10;
  for (std::uint64_t count = 1, left = greatest; left != 0; count *= factor, left /= factor) {
    plot += fmt::format(
        R"(<path class="level" d="M0 {0:.1f}h{1}"/><text class="end" x="-6" y="{2:.1f}">{3}</text>)",
        -level(count) * decade, plot_width, 4 - level(count) * decade, grouped(count));
  }
  const double width = plot_width / bars.size();
  for (std::size_t index = 0; index < bars.size(); ++index) {
    const Bar& bar = bars[index];
    if (bar.count != 0) {
      plot += fmt::format(R"(<path class="bar {}" d="M{:.1f} 0v-{:.1f}h{:.1f}V0z"/>)", bar.style,
                          index * width + 1, level(bar.count) * decade, width - 2);
    }
    if (!bar.label.empty()) {
      plot += fmt::format(R"(<text class="middle" x="{:.1f}" y="15">{}</text>)",
                          (index + 0.5) * width, bar.label);
    }
  }
  return plot + fmt::format(R"(<path class="axis" d="M0 0h{}"/>)", plot_width);
}

}  // namespace

std::string histogram_figure(const std::string& memory, const ErrorHistogram& histogram) {
  const std::vector<Bar> bars = bars_of(histogram);
  std::string rows;
  for (const Bar& bar : bars) {
    if (bar.count != 0) {
      rows += fmt::format(R"(<tr><td>{}</td><td class="number">{}</td></tr>)", bar.range,
                          grouped(bar.count));
    }
  }
  constexpr int left = 76;
  return fmt::format(
      R"(<figure class="histogram"><figcaption>Float error in <code>{0}</code></figcaption>)"
      R"(<svg role="img" aria-label="Histogram of float error in {0}" width="{1}" height="{2}" )"
      R"(viewBox="-{3} -{4} {1} {2}">{5}</svg>)"
      R"(<p class="quiet">Values by how far apart the two results are, in units in the last place )"
      R"((ULP).</p><details><summary>As a table</summary><table><tr><th>ULP</th>)"
      R"(<th class="number">Values</th></tr>{6}</table></details></figure>)",
      markup(memory), left + plot_width + 10, plot_height + 32, left, plot_height + 10,
      plot_of(bars), rows);
}

}  // namespace warpdiff::detail::harness::html
