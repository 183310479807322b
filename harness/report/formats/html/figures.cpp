#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <vector>
#include "core/findings/pictures.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/parts.hpp"

// The pictures of the HTML page, as SVG: maps of memory and threads, and histograms of float error.

namespace warpdiff::detail::harness::html {
namespace {

struct Layer {
  /// The CSS class that gives the layer its colour.
  std::string name;
  CellMap map;
};

constexpr double largest_cell = 14;
constexpr double smallest_ruled_cell = 6;
constexpr double tallest_map = 384;
constexpr double digit_width = 6.5;
constexpr double label_height = 18;
/// The CSS classes of a cell in which some, most or all of the items are marked.
constexpr std::array shades{"some", "most", "all"};

/// The grid in which cells are drawn. A map with only one row is wrapped, like text.
struct Grid {
  Grid(const CellMap& map, double width) : count(map.cells().columns * map.cells().rows) {
    constexpr std::uint64_t warp = 32;
    constexpr std::uint64_t most_wrapped_rows = 32;
    columns = map.cells().columns;
    row_step = map.cell().rows;
    if (map.items().rows == 1) {
      columns = std::min(columns, std::max(warp, std::bit_ceil(count) / most_wrapped_rows));
      row_step = columns * map.cell().columns;
    }
    rows = (count + columns - 1) / columns;
    column_step = map.cell().columns;
    const double fitting = std::min(width / columns, tallest_map / rows);
    pixels = std::clamp(std::floor(fitting), 1.0, largest_cell);
  }

  std::uint64_t count = 0;
  std::uint64_t columns = 0;
  std::uint64_t rows = 0;
  /// The step of each axis's numbers from one cell to the next.
  std::uint64_t column_step = 0;
  std::uint64_t row_step = 0;
  double pixels = 0;
};

/// How one layer is drawn in one cell. If several layers mark the cell, each gets a band of it.
struct Paint {
  std::size_t shade = 0;
  std::size_t band = 0;
  /// 0 where the layer does not mark the cell.
  std::size_t bands = 0;

  bool operator==(const Paint&) const = default;
};

std::uint64_t marks_in(const Layer& layer, std::size_t cell) {
  return layer.map.counts().empty() ? 0 : layer.map.counts()[cell];
}

Paint paint_of(std::span<const Layer> layers, std::size_t layer, std::size_t cell) {
  const std::uint64_t marks = marks_in(layers[layer], cell);
  if (marks == 0) {
    return {};
  }
  const auto has_marks = [cell](const Layer& other) { return marks_in(other, cell) != 0; };
  const std::uint64_t capacity = layers[layer].map.capacity(cell);
  const std::size_t shade = (2 * marks > capacity ? 1 : 0) + (marks >= capacity ? 1 : 0);
  return {shade, static_cast<std::size_t>(std::ranges::count_if(layers.first(layer), has_marks)),
          static_cast<std::size_t>(std::ranges::count_if(layers, has_marks))};
}

std::string layer_paths(std::span<const Layer> layers, std::size_t layer, const Grid& grid) {
  std::array<std::string, shades.size()> outlines;
  for (std::size_t first = 0, end = 1; first < grid.count; first = end++) {
    const Paint paint = paint_of(layers, layer, first);
    while (end < grid.count && end % grid.columns != 0 && paint_of(layers, layer, end) == paint) {
      ++end;
    }
    if (paint.bands != 0) {
      const double height = 1.0 / paint.bands;
      const std::uint64_t row = first / grid.columns;
      outlines[paint.shade] += fmt::format("M{0} {1:.5g}h{2}v{3:.2g}h-{2}z", first % grid.columns,
                                           row + paint.band * height, end - first, height);
    }
  }
  std::string paths;
  for (std::size_t shade = 0; shade < shades.size(); ++shade) {
    if (!outlines[shade].empty()) {
      paths += fmt::format(R"(<path class="{} {}" d="{}"/>)", layers[layer].name, shades[shade],
                           outlines[shade]);
    }
  }
  return paths;
}

std::string ground_path(const Grid& grid) {
  const std::uint64_t rest = grid.count % grid.columns;
  return fmt::format(R"(<path class="ground" d="M0 0h{}v{}H{}v{}H0z"/>)", grid.columns,
                     grid.count / grid.columns, rest, rest != 0 ? 1 : 0);
}

std::string rules_path(const Grid& grid) {
  if (grid.pixels < smallest_ruled_cell) {
    return "";
  }
  std::string lines;
  for (std::uint64_t column = 1; column < grid.columns; ++column) {
    lines += fmt::format("M{} 0v{}", column, grid.rows);
  }
  for (std::uint64_t row = 1; row < grid.rows; ++row) {
    lines += fmt::format("M0 {}h{}", row, grid.columns);
  }
  return fmt::format(R"(<path class="rules" d="{}"/>)", lines);
}

double width_of(std::uint64_t number) {
  return digit_width * static_cast<double>(grouped(number).size());
}

/// The number of cells between labels, for labels that need `room` pixels.
std::uint64_t label_stride(const Grid& grid, double room) {
  return std::bit_ceil(static_cast<std::uint64_t>(std::ceil(room / grid.pixels)));
}

std::string axis_labels(const Grid& grid) {
  std::string labels;
  const double widest = width_of(grid.columns * grid.column_step);
  for (std::uint64_t column = 0; column < grid.columns;
       column += label_stride(grid, widest + label_height)) {
    labels += fmt::format(R"(<text x="{}" y="-5">{}</text>)", column * grid.pixels,
                          grouped(column * grid.column_step));
  }
  for (std::uint64_t row = 0; row < grid.rows; row += label_stride(grid, 1.5 * label_height)) {
    labels += fmt::format(R"(<text class="end" x="-6" y="{}">{}</text>)", row * grid.pixels + 10,
                          grouped(row * grid.row_step));
  }
  return labels;
}

/// An SVG picture of layers that all have the same size. The cells take at most `width` pixels
/// across. `description` is the text for screen readers.
std::string draw(std::span<const Layer> layers, double width, const std::string& description) {
  const CellMap& first = layers.front().map;
  if (first.cells().columns * first.cells().rows == 0) {
    return "";
  }
  const Grid grid(first, width);
  std::string cells = ground_path(grid);
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    cells += layer_paths(layers, layer, grid);
  }
  const double left = std::ceil(width_of((grid.rows - 1) * grid.row_step)) + 8;
  return fmt::format(
      R"svg(<svg role="img" aria-label="{0}" width="{1}" height="{2}" viewBox="-{3} -{4} {1} {2}">)svg"
      R"svg(<g transform="scale({5})">{6}{7}</g>{8}</svg>)svg",
      markup(description), left + grid.columns * grid.pixels + 8,
      label_height + grid.rows * grid.pixels + 8, left, label_height, grid.pixels, cells,
      rules_path(grid), axis_labels(grid));
}

constexpr double memory_map_width = 512;
constexpr double thread_map_width = 256;

/// The least and the greatest of some numbers.
class Bounds {
 public:
  void include(std::uint64_t cell, std::uint64_t cell_length, std::uint64_t items) {
    least_ = std::min(least_, cell * cell_length);
    greatest_ = std::max(greatest_, std::min(items, (cell + 1) * cell_length) - 1);
  }

  /// "row 3", or "rows 3 to 5".
  [[nodiscard]] std::string text(std::string_view noun) const {
    return least_ == greatest_
               ? fmt::format("{} {}", noun, grouped(least_))
               : fmt::format("{}s {} to {}", noun, grouped(least_), grouped(greatest_));
  }

 private:
  std::uint64_t least_ = UINT64_MAX;
  std::uint64_t greatest_ = 0;
};

/// The range of the marked items in words, such as ", in rows 3 to 5, column 0".
std::string range_text(const CellMap& map, const char* item) {
  Bounds columns;
  Bounds rows;
  for (std::size_t index = 0; index < map.counts().size(); ++index) {
    if (map.counts()[index] != 0) {
      columns.include(index % map.cells().columns, map.cell().columns, map.items().columns);
      rows.include(index / map.cells().columns, map.cell().rows, map.items().rows);
    }
  }
  if (map.total() == 0) {
    return "";
  }
  return map.items().rows == 1
             ? ", in " + columns.text(item)
             : fmt::format(", in {}, {}", rows.text("row"), columns.text("column"));
}

std::string size_text(Extent extent) {
  return extent.rows == 1 ? grouped(extent.columns)
                          : grouped(extent.rows) + " × " + grouped(extent.columns);
}

bool is_one_to_one(const CellMap& map) {
  return map.cell() == Extent{1, 1};
}

std::string scale_note(const CellMap& map, const char* item) {
  if (is_one_to_one(map)) {
    return "";
  }
  return fmt::format(
      R"(<p class="quiet">A cell is {} {}s, and fainter where fewer are marked.</p>)",
      size_text(map.cell()), item);
}

std::string legend_line(const Layer& layer, const std::string& words) {
  return fmt::format(R"(<p><i class="swatch {}"></i>{}</p>)", layer.name, words);
}

/// Two findings may mark the same elements, so a cell keeps the greater count.
CellMap either_of(const CellMap& first, const CellMap& second) {
  std::vector<std::uint64_t> counts = first.counts();
  counts.resize(std::max(counts.size(), second.counts().size()));
  for (std::size_t index = 0; index < second.counts().size(); ++index) {
    counts[index] = std::max(counts[index], second.counts()[index]);
  }
  return {first.items(), std::move(counts)};
}

std::string thread_figure(const CellMap& map, const char* title, const char* item) {
  const auto marked = std::ranges::count_if(map.counts(), [](auto count) { return count != 0; });
  const std::string words =
      fmt::format("{}{} of {}{}", is_one_to_one(map) ? "" : "at least ", grouped(marked),
                  grouped(map.items().columns * map.items().rows), range_text(map, item));
  const Layer layer{"guilty", map};
  return fmt::format(R"(<figure class="{}s"><figcaption>{}</figcaption>{}{}{}</figure>)", item,
                     title, draw({&layer, 1}, thread_map_width, title + (": " + words)),
                     legend_line(layer, words), scale_note(map, item));
}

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

std::string memory_figure(std::span<const MemoryMap* const> maps) {
  std::map<Mark, std::vector<const CellMap*>> by_mark;
  for (const MemoryMap* map : maps) {
    by_mark[map->mark].push_back(&map->elements);
  }
  std::vector<Layer> layers;
  std::string legend;
  std::string description = "Map of " + maps.front()->memory;
  for (const auto& [mark, parts] : by_mark) {
    Layer& layer = layers.emplace_back(Layer{to_string(mark), *parts.front()});
    for (const CellMap* part : parts) {
      layer.map = either_of(layer.map, *part);
    }
    const bool is_exact = parts.size() == 1 || is_one_to_one(layer.map);
    const std::string words =
        fmt::format("{}{} {}{}", is_exact ? "" : "at least ", grouped(layer.map.total()),
                    layer.name, range_text(layer.map, "element"));
    legend += legend_line(layer, words);
    description += "; " + words;
  }
  const CellMap& any = layers.front().map;
  return fmt::format(
      R"(<figure class="memory"><figcaption><code>{}</code> <span class="quiet">{} element{}</span>)"
      "</figcaption>{}{}{}</figure>",
      markup(maps.front()->memory), size_text(any.items()), any.items() == Extent{1} ? "" : "s",
      draw(layers, memory_map_width, description), legend, scale_note(any, "element"));
}

std::string thread_figures(const InvolvedThreads& involved) {
  return thread_figure(involved.blocks, "Guilty blocks of the grid", "block") +
         thread_figure(involved.threads, "Guilty threads of a block", "thread");
}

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
