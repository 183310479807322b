#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/findings/cell_map.hpp"
#include "core/model/contents.hpp"
#include "core/model/index_set.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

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

}  // namespace warpdiff::detail
