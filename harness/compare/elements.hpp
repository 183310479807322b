#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/findings/pictures.hpp"
#include "core/model/contents.hpp"
#include "core/model/index_set.hpp"
#include "core/model/layout.hpp"
#include "harness/compare/scalars.hpp"

// Reads sparse memory as elements. An element may straddle two chunks, or be larger than a chunk.

namespace warpdiff::detail::harness {

/// Throws std::invalid_argument unless the memory is a whole number of elements.
std::uint64_t element_count(const Contents& contents, const Layout& element);

/// The indices of the chunks that are stored, in rising order.
std::vector<std::size_t> present_chunks(const Contents& contents);

/// The elements that have a byte in one of `chunks`, which must be in rising order. No element
/// comes twice, and a range is about a chunk long, so that it can be read in one piece.
std::vector<ElementRange> elements_in(const std::vector<std::size_t>& chunks,
                                      const Contents& contents, const Layout& element);

/// A copy of some of a memory's elements, with their padding zeroed.
class Elements {
 public:
  Elements(const Contents& contents, const Layout& element,
           const std::vector<ElementRange>& ranges);

  [[nodiscard]] std::size_t size() const { return indices_.size(); }
  [[nodiscard]] ByteView operator[](std::size_t position) const {
    return {bytes_.data() + position * element_size_, element_size_};
  }
  /// The index in the memory of the element at this position of the copy.
  [[nodiscard]] std::uint64_t index(std::size_t position) const { return indices_[position]; }

 private:
  std::size_t element_size_;
  Bytes bytes_;
  std::vector<std::uint64_t> indices_;
};

/// The values of one scalar in several results for the same memory.
class ScalarRow {
 public:
  /// `windows` hold the same range of elements from each result. The scalar's element starts at
  /// byte `start` of each window.
  ScalarRow(const Field& field, std::size_t item, std::span<const Bytes> windows, std::size_t start)
      : field_(field), item_(item), windows_(windows), start_(start) {}

  [[nodiscard]] const Field& field() const { return field_; }
  [[nodiscard]] std::size_t results() const { return windows_.size(); }
  [[nodiscard]] std::size_t field_index(const Layout& element) const {
    return static_cast<std::size_t>(&field_ - element.fields.data());
  }
  [[nodiscard]] ScalarValue operator[](std::size_t result) const {
    return {field_, item_, ByteView(windows_[result]).subspan(start_)};
  }

  /// Writes one result's value into another window of the same elements.
  void copy(std::size_t result, Bytes& window) const {
    const std::size_t offset = start_ + field_.offset + item_ * field_.size;
    for (std::size_t byte = offset; byte < offset + field_.size; ++byte) {
      window[byte] = static_cast<std::uint8_t>((window[byte] & ~field_.bits) |
                                               (windows_[result][byte] & field_.bits));
    }
  }

 private:
  const Field& field_;
  std::size_t item_;
  std::span<const Bytes> windows_;
  std::size_t start_;
};

/// The bytes of a range of elements, including their padding.
inline Bytes window_of(const Contents& contents, const Layout& element, ElementRange range) {
  Bytes bytes((range.last - range.first + 1) * element.size);
  contents.read(range.first * element.size, bytes);
  return bytes;
}

/// Calls `visit` with the row of each scalar in the windows.
void for_each_row(std::span<const Bytes> windows, const Layout& element, auto visit) {
  for (std::size_t start = 0; start < windows.front().size(); start += element.size) {
    for (const Field& field : element.fields) {
      for (std::size_t item = 0; item < field.count; ++item) {
        visit(ScalarRow(field, item, windows, start));
      }
    }
  }
}

/// For each of the element's fields, the median magnitude of its floats that are finite, not zero
/// and not poison, or 0 if it has none. The median keeps one huge value from widening the tolerance
/// of all the others.
std::vector<double> field_scales(const Contents& contents, const Layout& element);
/// Like field_scales, but gives the largest magnitude in each field.
std::vector<double> field_peaks(const Contents& contents, const Layout& element);

struct Unwritten {
  std::uint64_t count = 0;
  /// The first few ranges of unwritten elements, in rising order.
  std::vector<ElementRange> ranges;
  bool more_ranges = false;
  CellMap map;
};

/// Finds the elements in which no byte other than padding has been written. `defined` has the form
/// of Region::defined. Chunks that are not stored cost no time.
Unwritten find_unwritten(const Contents& defined, const Layout& element,
                         std::span<const std::size_t> shape = {});

}  // namespace warpdiff::detail::harness
