#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include <warpdiff/launch.hpp>
#include "core/findings/diagnostic.hpp"
#include "core/model/index_set.hpp"

// The data behind the pictures that the HTML page draws for a finding. Its size is bounded.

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

/// How far apart two results' floats are, in units in the last place.
struct ErrorHistogram {
  /// Bin 0 counts the values that are equal. Bin n counts those that are 2^(n-1) to 2^n - 1 units
  /// apart.
  std::array<std::uint64_t, 65> bins{};
  /// The number of values that differ and are NaN or infinite in either result.
  std::uint64_t not_finite = 0;
};

enum class Mark { mismatched, raced, unwritten };

std::string to_string(Mark mark);

struct MemoryMap {
  std::string memory;
  Mark mark{};
  CellMap elements;
  /// Set only for mismatched memory that holds floats.
  std::optional<ErrorHistogram> errors;
};

/// The threads that a finding involves, counted by block and by position within a block.
struct InvolvedThreads {
  CellMap blocks;
  CellMap threads;
};

/// One call on a timeline of the streams.
struct TimelineStep {
  /// A stream's name, or "host".
  std::string lane;
  std::string name;
  int line = 0;
  bool races = false;

  bool operator==(const TimelineStep&) const = default;
};

struct Pictures {
  std::vector<MemoryMap> maps;
  std::optional<InvolvedThreads> involved;
  /// In the order of the calls.
  std::vector<TimelineStep> timeline;
};

/// The table in which `count` elements are drawn. If the shape has several dimensions, a row is as
/// long as the last.
Extent extent_of(std::uint64_t count, std::span<const std::size_t> shape);
/// The table in which a grid or block is drawn, with its z planes one below the other.
Extent extent_of(const dim3& size);

/// The finding's pictures, which are empty if it has none.
const Pictures& pictures_of(const Diagnostic& finding);
/// Adds `more` to the finding's pictures.
void add_pictures(Diagnostic& finding, const Pictures& more);

}  // namespace warpdiff::detail::inline core
