#pragma once

#include <compare>
#include <cstddef>
#include <optional>
#include <vector>

#include <warpdiff/compare.hpp>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail {

/// How far apart two values are. The greater gap is the worse.
struct Gap {
  /// The distance over the tolerance: infinite where there is no tolerance.
  double excess = 0;
  long double distance = 0;

  std::partial_ordering operator<=>(const Gap&) const = default;
};

/// Where in an element a scalar lies.
struct ScalarPlace {
  const Field* field = nullptr;
  /// Counts within the field's array.
  std::size_t item = 0;

  [[nodiscard]] ScalarValue in(ByteView element) const { return {*field, item, element}; }
};

struct Disagreement {
  /// The first scalar that differs, and the one that differs most.
  ScalarPlace first;
  ScalarPlace worst;
  /// That of `worst`.
  Gap gap;
};

/// Applies a rule's method to pairs of elements, whose padding must be zeroed.
class Judge {
 public:
  /// The standard rule takes its scales from `reference`. All three must outlive the judge.
  Judge(const Layout& element, const Rule& rule, const Contents& reference);

  /// Nothing if the elements agree.
  std::optional<Disagreement> examine(ByteView left, ByteView right);
  bool agree(ByteView left, ByteView right);

  /// A total order that brings elements which agree close together.
  [[nodiscard]] bool sorts_before(ByteView left, ByteView right) const;
  /// Whether it is certain that `left` agrees neither with `right`, nor with any element that
  /// sorts further away from it on that side.
  bool is_out_of_reach(ByteView left, ByteView right);

 private:
  std::optional<Gap> scalar_gap(ScalarPlace place, ByteView left, ByteView right);
  double scale_of(const Field& field);

  const Layout& element_;
  const Rule& rule_;
  const Contents& reference_;
  /// Every scalar of an element, in the layout's order.
  std::vector<ScalarPlace> scalars_;
  /// The same, with the floats last.
  std::vector<ScalarPlace> sort_key_;
  /// By field. Empty until one is needed, since they take a pass over the whole memory.
  std::vector<double> scales_;
};

}  // namespace warpdiff::detail
