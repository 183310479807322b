#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/findings/cell_map.hpp"
#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

struct Unwritten {
  std::uint64_t count = 0;
  /// The first few runs of such elements, in rising order.
  std::vector<ElementRange> ranges;
  bool more_ranges = false;
  CellMap map;
};

/// Finds the elements of which no byte, padding aside, has been given a value. `defined` is as in
/// Region::defined. Its absent chunks take no time.
Unwritten find_unwritten(const Contents& defined, const Layout& element,
                         std::span<const std::size_t> shape = {});

}  // namespace warpdiff::detail
