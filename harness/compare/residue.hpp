#pragma once

#include <optional>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/compare/comparison.hpp"

namespace warpdiff::detail {

/// How far reruns with other rounding have moved each float of one memory.
class Leeway {
 public:
  /// `steady` is the result of a rerun that rounded as usual. The layout must outlive this.
  Leeway(const Contents& steady, const Layout& element)
      : element_(&element), steady_(steady), farthest_(steady) {}

  void include(const Contents& rerun);

 private:
  friend class Residue;

  const Layout* element_;
  Contents steady_;
  /// For each float, the finite value that has been furthest from its steady one.
  Contents farthest_;
};

/// Some of the scalars in which a result differs from the emulator's own: those that are left as
/// explanations are tried. It refers to `own` and to the layout.
class Residue {
 public:
  /// All that differ. As ever, NaNs are alike, and so are the two zeros.
  Residue(const Contents& own, const Contents& other, const Layout& element);

  /// As the member of this name, in one pass over the memory.
  static Residue beyond_last_bits(const Contents& own, const Contents& other,
                                  const Layout& element);

  [[nodiscard]] bool empty() const { return other_ == *own_; }
  /// Nothing if it is empty.
  [[nodiscard]] std::optional<Mismatch> mismatch() const;

  /// An empty residue of the same memory.
  [[nodiscard]] Residue none() const { return with(*own_); }

  // Each of these three keeps all that is not a pair of finite floats.
  [[nodiscard]] Residue beyond_last_bits() const;
  [[nodiscard]] Residue beyond_coarse_tolerance(double share = 1) const;
  [[nodiscard]] Residue beyond(const Leeway& leeway) const;

  /// Drops the values that `rerun` has too, and the floats that it moved further the same way.
  [[nodiscard]] Residue not_reproduced_by(const Contents& rerun) const;
  /// The scalars that are in both, with this one's values.
  [[nodiscard]] Residue common_with(const Residue& other) const;
  /// The scalars that are in either. Both must be of the same result.
  [[nodiscard]] Residue joined_with(const Residue& other) const;

  [[nodiscard]] bool changes_an_integer() const;
  /// Whether a float is NaN or infinite on either side.
  [[nodiscard]] bool has_non_finite() const;
  [[nodiscard]] bool has_zero() const;
  /// Whether a float is off by more than a fraction of the largest in its field of `own`.
  [[nodiscard]] bool exceeds(double fraction) const;

 private:
  template <class Keep>
  [[nodiscard]] Residue where(Keep keep) const;
  [[nodiscard]] Residue with(Contents other) const;

  const Contents* own_;
  const Layout* element_;
  /// `own`, but for the scalars that are left.
  Contents other_;
};

}  // namespace warpdiff::detail
