#pragma once

#include <span>

#include "core/model/contents.hpp"
#include "harness/compare/elements.hpp"

namespace warpdiff::detail::harness {

/// The differences that the order of atomics does not explain. Each member is a copy of the
/// emulator's result, with the other result's values in those scalars.
struct OrderRemainder {
  /// Scalars that vary with the order, but not as far as they differ.
  Contents beyond_reach;
  /// Scalars that have the same value in every order.
  Contents constant;
};

/// Compares `other` with the spread of the emulator's results: `own`, and those of other orders.
OrderRemainder beyond_order_spread(const Contents& own, std::span<const Contents> reordered,
                                   const Contents& other, const Layout& element);

/// How a memory changes when the atomics run in another order.
enum class OrderEffect {
  /// The elements keep their places and change their values, as sums do.
  changes_values,
  /// The same elements appear in other places, as in a work list.
  moves_elements,
  /// The runs fit either effect, or both.
  unclear,
};

/// Whether each thread writes the same places of a memory in every order.
enum class Writers { stay, move };

OrderEffect effect_of_order(const Contents& own, std::span<const Contents> reordered,
                            const Layout& element, Writers writers);

/// Whether `other` has duplicates among integers that are distinct in every order, such as tickets
/// and offsets. beyond_order_spread() cannot see that, since it looks at one scalar at a time.
bool has_fewer_distinct_elements(const Contents& other, std::span<const Contents> reordered,
                                 const Layout& element);

}  // namespace warpdiff::detail::harness
