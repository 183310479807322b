#include "core/findings/pictures.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

namespace warpdiff::detail::inline core {
namespace {

constexpr std::uint64_t most_cells_in_a_line = 4096;
constexpr std::uint64_t most_cells_on_a_side = 128;

std::uint64_t parts_needed(std::uint64_t whole, std::uint64_t part) {
  return whole / part + (whole % part != 0 ? 1 : 0);
}

/// A cell's length is a power of two, so that cells line up with warps, blocks and tiles.
std::uint64_t cell_length(std::uint64_t items, std::uint64_t most_cells) {
  return std::bit_ceil(parts_needed(items, most_cells));
}

}  // namespace

CellMap::CellMap(Extent items) : items_(items) {
  const std::uint64_t most_columns = items.rows == 1 ? most_cells_in_a_line : most_cells_on_a_side;
  cell_ = {cell_length(items.columns, most_columns), cell_length(items.rows, most_cells_on_a_side)};
  cells_ = {parts_needed(items.columns, cell_.columns), parts_needed(items.rows, cell_.rows)};
}

CellMap::CellMap(Extent items, const IndexSet& marked) : CellMap(items) {
  marked.for_each([this](std::uint64_t item) { mark(item); });
}

CellMap::CellMap(Extent items, std::vector<std::uint64_t> counts) : CellMap(items) {
  counts_ = std::move(counts);
}

void CellMap::mark(std::uint64_t item) {
  if (item < items_.columns * items_.rows) {
    ++count_at(item % items_.columns / cell_.columns, item / items_.columns / cell_.rows);
  }
}

void CellMap::mark(std::uint64_t first, std::uint64_t last) {
  const std::uint64_t width = items_.columns;
  const std::uint64_t end = std::min(last + 1, width * items_.rows);
  while (first < end) {
    const std::uint64_t row = first / width;
    const std::uint64_t column = first % width;
    const std::uint64_t length = std::min(width - column, end - first);
    const std::uint64_t rows = length == width ? (end - first) / width : 1;
    mark_rectangle({column, column + length}, {row, row + rows});
    first += length * rows;
  }
}

void CellMap::mark_rectangle(Span columns, Span rows) {
  const auto overlap = [](Span span, std::uint64_t index, std::uint64_t length) {
    return std::min(span.end, (index + 1) * length) - std::max(span.begin, index * length);
  };
  for (std::uint64_t y = rows.begin / cell_.rows; y * cell_.rows < rows.end; ++y) {
    for (std::uint64_t x = columns.begin / cell_.columns; x * cell_.columns < columns.end; ++x) {
      count_at(x, y) += overlap(columns, x, cell_.columns) * overlap(rows, y, cell_.rows);
    }
  }
}

std::uint64_t& CellMap::count_at(std::uint64_t column, std::uint64_t row) {
  counts_.resize(cells_.columns * cells_.rows);
  return counts_[row * cells_.columns + column];
}

std::uint64_t CellMap::capacity(std::size_t index) const {
  const std::uint64_t column = index % cells_.columns * cell_.columns;
  const std::uint64_t row = index / cells_.columns * cell_.rows;
  return std::min(cell_.columns, items_.columns - column) * std::min(cell_.rows, items_.rows - row);
}

std::uint64_t CellMap::total() const {
  return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
}

std::string to_string(Mark mark) {
  return std::array{"mismatched", "raced", "unwritten"}.at(static_cast<std::size_t>(mark));
}

Extent extent_of(std::uint64_t count, std::span<const std::size_t> shape) {
  if (shape.size() < 2 || shape.back() <= 1) {
    return {count};
  }
  return {shape.back(), count / shape.back()};
}

Extent extent_of(const dim3& size) {
  return {size.x, std::uint64_t{size.y} * size.z};
}

const Pictures& pictures_of(const Diagnostic& finding) {
  // Never destroyed, since a report may be made while the program exits.
  static const auto& none = *new Pictures;
  return finding.pictures ? *finding.pictures : none;
}

void add_pictures(Diagnostic& finding, const Pictures& more) {
  auto pictures = std::make_shared<Pictures>(pictures_of(finding));
  pictures->maps.insert(pictures->maps.end(), more.maps.begin(), more.maps.end());
  if (pictures->timeline.empty()) {
    pictures->timeline = more.timeline;
  }
  if (!pictures->involved) {
    pictures->involved = more.involved;
  }
  finding.pictures = std::move(pictures);
}

}  // namespace warpdiff::detail::inline core
