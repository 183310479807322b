#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// How far the order of atomics moves each scalar of one memory, from runs in several orders.
class OrderSpread {
 public:
  /// The differences that order does not explain, each laid over the emulator's own result.
  struct Remainder {
    /// In scalars that order moves, but not so far.
    Contents beyond_reach;
    /// In scalars that are the same in every order.
    Contents steady;
  };

  OrderSpread(const Contents& own, std::span<const Contents> reordered, const Layout& element);

  [[nodiscard]] Remainder remainder_of(const Contents& other) const;

 private:
  struct Range {
    long double lowest = std::numeric_limits<long double>::infinity();
    long double highest = -std::numeric_limits<long double>::infinity();

    void include(long double value);
    /// 0 if it is empty.
    [[nodiscard]] long double width() const;
    [[nodiscard]] bool reaches(long double value, long double margin) const;
  };

  /// Over all of a field's scalars that order moves.
  struct FieldSpread {
    Range range;
    std::size_t scalars = 0;
    /// For a 16-bit float, the median width of its moving scalars' own ranges; else 0.
    long double usual_width = 0;
  };

  struct Sample;

  template <class Visit>
  void for_each_scalar(std::size_t chunk, Visit visit) const;
  [[nodiscard]] bool is_within_reach(const Sample& sample, ByteView other) const;

  const Contents& own_;
  std::span<const Contents> reordered_;
  const Layout& element_;
  std::vector<FieldSpread> fields_;
};

/// What other orders of atomics do to a memory.
enum class OrderEffect {
  /// Its elements stay where they are, as sums do.
  changes_values,
  /// They are the same elements in other places, as in a work list.
  moves_elements,
  /// It may be either, or both.
  unclear,
};

/// Whether each thread writes the same places of a memory in every order.
enum class Writers { stay, move };

OrderEffect effect_of_order(const Contents& own, std::span<const Contents> reordered,
                            const Layout& element, Writers writers);

/// Whether integers that every order keeps apart, such as tickets and offsets, have run together in
/// `other`. Each may still be within reach.
bool has_fewer_distinct_elements(const Contents& other, std::span<const Contents> reordered,
                                 const Layout& element);

}  // namespace warpdiff::detail
