#include "harness/report/formats/html/drawing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/parts.hpp"

namespace warpdiff::detail::harness::html {
namespace {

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

}  // namespace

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

}  // namespace warpdiff::detail::harness::html
