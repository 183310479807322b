#pragma once

#include <cstddef>
#include <vector>

#include "harness/compare/elements.hpp"
#include "harness/compare/judge.hpp"

namespace warpdiff::detail {

/// Positions, in rising order. There are as many on the left as on the right.
struct Unpaired {
  std::vector<std::size_t> left;
  std::vector<std::size_t> right;
};

/// Pairs as many elements as possible with one on the other side that they agree with.
///
/// Nothing is left over exactly if a complete pairing exists. Once it is proven that none does,
/// the effort is bounded, so a large and very wrong result may leave more than the fewest possible.
Unpaired pair_up(const Elements& left, const Elements& right, Judge& judge);

}  // namespace warpdiff::detail
