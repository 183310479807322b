#pragma once

#include <optional>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/compare/comparison.hpp"

namespace warpdiff::detail::harness {

/// The scalars in which a result differs from `own`, the emulator's result, and that nothing has
/// explained yet. Each explanation gives a smaller set. `own` and the layout must outlive the set.
class UnexplainedDifferences {
 public:
  /// Starts with every scalar that differs. All NaNs count as equal, and so do the two zeros.
  UnexplainedDifferences(const Contents& own, const Contents& other, const Layout& element);

  /// Constructs the set and applies beyond_last_bits(), in a single pass over the memory.
  static UnexplainedDifferences beyond_last_bits(const Contents& own, const Contents& other,
                                                 const Layout& element);

  [[nodiscard]] bool empty() const { return other_ == *own_; }
  /// Nothing if the set is empty.
  [[nodiscard]] std::optional<Mismatch> mismatch() const;

  // These two drop the finite floats that lie within a tolerance, and keep all other differences.
  [[nodiscard]] UnexplainedDifferences beyond_last_bits() const;
  [[nodiscard]] UnexplainedDifferences beyond_coarse_tolerance() const;

  /// Drops the scalars for which `rerun` has the same value, and the floats that `rerun` moved
  /// further in the same direction.
  [[nodiscard]] UnexplainedDifferences not_reproduced_by(const Contents& rerun) const;
  /// Drops the scalars that `rerun` shows to be sensitive: the finite numbers that it moved from
  /// `usual` by a fair part of their difference, and the other scalars that it changed at all.
  [[nodiscard]] UnexplainedDifferences unmoved_by(const Contents& usual,
                                                  const Contents& rerun) const;
  /// Drops the scalars of `own` in which every byte is `fill`.
  [[nodiscard]] UnexplainedDifferences not_filled_with(std::uint8_t fill) const;
  /// Drops the scalars that are copies of unset bytes, which `own` fills with `fill`, and the other
  /// result with 0.
  [[nodiscard]] UnexplainedDifferences not_copied_from(std::uint8_t fill) const;
  [[nodiscard]] UnexplainedDifferences not_of_floats() const;
  /// The intersection of two sets, with this set's values.
  [[nodiscard]] UnexplainedDifferences common_with(const UnexplainedDifferences& other) const;
  /// The union of two sets that come from the same result.
  [[nodiscard]] UnexplainedDifferences joined_with(const UnexplainedDifferences& other) const;

  /// Whether a float is NaN or infinite on either side.
  [[nodiscard]] bool has_non_finite() const;
  [[nodiscard]] bool has_zero() const;
  /// Whether a float is off by more than this fraction of the largest value in its field of `own`.
  [[nodiscard]] bool exceeds(double fraction) const;

 private:
  /// The subset that `keep` accepts. Its ScalarRow holds `own`, `other_` and then `further`.
  [[nodiscard]] UnexplainedDifferences where(auto keep, const auto&... further) const;
  [[nodiscard]] UnexplainedDifferences with(Contents other) const;

  const Contents* own_;
  const Layout* element_;
  /// A copy of `own` in which each unexplained scalar has its value from the other result.
  Contents other_;
};

}  // namespace warpdiff::detail::harness
