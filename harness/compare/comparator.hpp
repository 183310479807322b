#pragma once

#include <compare>
#include <cstddef>
#include <optional>
#include <vector>
#include <warpdiff/compare.hpp>

#include "harness/compare/elements.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail::harness {

/// How far apart two values are. Gaps are ordered by `excess` first.
struct Gap {
  /// The distance divided by the tolerance. Infinite if there is no tolerance.
  double excess = 0;
  long double distance = 0;

  std::partial_ordering operator<=>(const Gap&) const = default;
};

/// Where in an element a scalar lies.
struct ScalarPlace {
  const Field* field = nullptr;
  /// The index within the field, if the field is an array.
  std::size_t item = 0;

  [[nodiscard]] ScalarValue in(ByteView element) const { return {*field, item, element}; }
};

struct Disagreement {
  /// The first scalar that differs, and the one that differs most.
  ScalarPlace first;
  ScalarPlace worst;
  /// The gap at `worst`.
  Gap gap;
};

/// Compares pairs of elements under a rule. The elements' padding must be zeroed.
class ElementComparator {
 public:
  /// The standard rule's tolerance depends on the typical magnitude of the floats in `reference`.
  /// All three arguments must outlive this object.
  ElementComparator(const Layout& element, const Rule& rule, const Contents& reference);

  /// Nothing if the elements agree.
  std::optional<Disagreement> examine(ByteView left, ByteView right);
  bool agree(ByteView left, ByteView right);

  /// A total order that brings elements which agree close together.
  [[nodiscard]] bool sorts_before(ByteView left, ByteView right) const;
  /// True if `left` cannot agree with `right`, nor with any element that sorts beyond `right`.
  bool is_out_of_reach(ByteView left, ByteView right);

 private:
  std::optional<Gap> scalar_gap(ScalarPlace place, ByteView left, ByteView right);

  const Layout& element_;
  const Rule& rule_;
  const Contents& reference_;
  /// Every scalar of an element, in the layout's order.
  std::vector<ScalarPlace> scalars_;
  /// The same scalars, with the floats last.
  std::vector<ScalarPlace> sort_key_;
  /// The scale of each field. Computed on first use, since that takes a pass over the whole memory.
  std::vector<double> scales_;
  /// Under the standard rule, the type of all scalars if that is float or double, and its coarse
  /// fraction. Most such elements are settled by a quick test that needs no scale.
  std::optional<Scalar> only_real_;
  double fraction_ = 0;
};

/// The positions of the elements that found no partner, in rising order. Both lists are equally
/// long.
struct Unpaired {
  std::vector<std::size_t> left;
  std::vector<std::size_t> right;
};

/// Pairs as many elements as possible with an agreeing element on the other side.
///
/// If a complete pairing exists, it is found. Once that is ruled out, the search has a limited
/// budget, so a large and very wrong result may leave more elements unpaired than necessary.
Unpaired pair_up(const Elements& left, const Elements& right, ElementComparator& comparator);

}  // namespace warpdiff::detail::harness
