#pragma once

#include <rapidcheck/Seq.h>

#include <cstddef>

#include "harness/explore/chooser.hpp"

// Cases that are one step simpler than a drawn one, the boldest steps first. Sizes count for more
// than data, so every chain of steps ends.

namespace warpdiff::detail {

/// One integer lowered: to an edge, by halves, or so as to keep its remainder by a power of two
/// or by the size of a block.
rc::Seq<Case> with_lower_integer(const Choices& choices, std::size_t integer);
/// One integer at each of its lowest values, and of those just below it, for failures that come
/// and go as it grows.
rc::Seq<Case> with_swept_integer(const Choices& choices, std::size_t integer);
/// One integer lowered, and another by as much: for a size that must equal the block's.
rc::Seq<Case> with_lower_pair(const Choices& choices, std::size_t integer);
/// One integer lowered by 1, with data that may make up for it.
rc::Seq<Case> with_traded_integer(const Choices& choices, std::size_t integer);
/// One draw of values as a constant, or as a shorter list.
rc::Seq<Case> with_plainer_pattern(const Choices& choices, std::size_t data);
/// One draw of values with a simpler number in its list.
rc::Seq<Case> with_simpler_number(const Choices& choices, std::size_t data);

}  // namespace warpdiff::detail
