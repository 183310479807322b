#pragma once

#include <cstdint>
#include <vector>

#include "core/model/index_set.hpp"

namespace warpdiff::detail::inline core {

struct Extent {
  std::uint64_t columns = 0;
  std::uint64_t rows = 1;

  bool operator==(const Extent&) const = default;
};

/// Shows where the marked items lie in a table of elements, blocks or threads. Neighbouring items
/// share a cell, so the map's size is bounded however large the table is.
class CellMap {
 public:
  CellMap() = default;
  explicit CellMap(Extent items);
  CellMap(Extent items, const IndexSet& marked);
  /// `counts` has the form that counts() returns.
  CellMap(Extent items, std::vector<std::uint64_t> counts);

  /// Marks one item. Items are numbered row by row, and a number past the end is ignored.
  void mark(std::uint64_t item);
  /// Marks a range of items, including both ends.
  void mark(std::uint64_t first, std::uint64_t last);

  [[nodiscard]] Extent items() const { return items_; }
  /// How many items one cell covers. Cells in the last column and row may cover fewer.
  [[nodiscard]] Extent cell() const { return cell_; }
  [[nodiscard]] Extent cells() const { return cells_; }
  /// The number of marked items in each cell, row by row. Empty if nothing is marked.
  [[nodiscard]] const std::vector<std::uint64_t>& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t capacity(std::size_t index) const;
  [[nodiscard]] std::uint64_t total() const;

 private:
  /// The half-open range [begin, end).
  struct Span {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  void mark_rectangle(Span columns, Span rows);
  std::uint64_t& count_at(std::uint64_t column, std::uint64_t row);

  Extent items_;
  Extent cell_{1, 1};
  Extent cells_;
  std::vector<std::uint64_t> counts_;
};

}  // namespace warpdiff::detail::inline core
