#pragma once

#include <cstdint>
#include <vector>

#include "core/model/index_set.hpp"

namespace warpdiff::detail {

struct Extent {
  std::uint64_t columns = 0;
  std::uint64_t rows = 1;

  bool operator==(const Extent&) const = default;
};

/// Where in a table of items (elements, blocks or threads) the marked ones lie. Neighbours share a
/// cell, so its size is bounded whatever the table's.
class CellMap {
 public:
  CellMap() = default;
  explicit CellMap(Extent items);
  CellMap(Extent items, const IndexSet& marked);
  /// `counts` are as counts() gives them.
  CellMap(Extent items, std::vector<std::uint64_t> counts);

  /// Items are numbered row by row. Those past the end are left out.
  void mark(std::uint64_t item);
  /// Both ends are included.
  void mark(std::uint64_t first, std::uint64_t last);

  [[nodiscard]] Extent items() const { return items_; }
  /// The items in one cell. Cells of the last column and row may hold fewer.
  [[nodiscard]] Extent cell() const { return cell_; }
  [[nodiscard]] Extent cells() const { return cells_; }
  /// The marks in each cell, row by row. Empty if nothing is marked.
  [[nodiscard]] const std::vector<std::uint64_t>& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t capacity(std::size_t index) const;
  [[nodiscard]] std::uint64_t total() const;

 private:
  /// From `begin` up to, and without, `end`.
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

}  // namespace warpdiff::detail
