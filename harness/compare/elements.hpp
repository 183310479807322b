#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/compare/unwritten.hpp"

// Sparse memory seen as elements, which may straddle its chunks or be larger than one.

namespace warpdiff::detail {

/// Throws std::invalid_argument unless the memory is a whole number of elements.
std::uint64_t element_count(const Contents& contents, const Layout& element);

/// In rising order.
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
  /// Which of the memory's elements is at this position.
  [[nodiscard]] std::uint64_t index(std::size_t position) const { return indices_[position]; }

 private:
  std::size_t element_size_;
  Bytes bytes_;
  std::vector<std::uint64_t> indices_;
};

}  // namespace warpdiff::detail
