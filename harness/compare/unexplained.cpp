#include "harness/compare/unexplained.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <initializer_list>
#include <mutex>
#include <utility>
#include <vector>

#include "harness/compare/elements.hpp"

// Except in joined_with(), row[0] of a ScalarRow is the emulator's value, and row[1]
// is the other result's.

namespace warpdiff::detail::harness {
namespace {

/// A few reruns show only part of what rounding can do, so a difference may be this many times
/// as large as any of their moves.
constexpr double bound_factor = 4;

/// Copies the first result, and overwrites each scalar that `take` accepts with its value in the
/// second result. `take` sees only scalars that differ, may read the further results, and is called
/// from several threads at once.
Contents overlay(std::initializer_list<const Contents*> results, const Layout& element, auto take) {
  const Contents& base = *results.begin()[0];
  const Contents& source = *results.begin()[1];
  Contents merged = base;
  std::mutex merging;
  const std::vector<ElementRange> ranges =
      elements_in(base.differing_chunks(source), base, element);
  const auto merge = [&](std::size_t index) {
    const ElementRange& range = ranges[index];
    std::vector<Bytes> windows;
    for (const Contents* result : results) {
      windows.push_back(window_of(*result, element, range));
    }
    Bytes window = windows.front();
    for_each_row(windows, element, [&](const ScalarRow& row) {
      if (row[0].bits() != row[1].bits() && take(row)) {
        row.copy(1, window);
      }
    });
    if (window != windows.front()) {
      const std::scoped_lock lock(merging);
      merged.write(range.first * element.size, window);
    }
  };
  // Isolation keeps a caller's own TBB tasks off a thread that is in the middle of a launch.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::size_t{0}, ranges.size(), merge); });
  return merged;
}

bool holds_finite_floats(const ScalarRow& row) {
  return is_float(row.field().scalar) && row[0].is_finite() && row[1].is_finite();
}

bool is_beyond(const ScalarRow& row, auto tolerance) {
  return !holds_finite_floats(row) || distance(row[0], row[1]) > tolerance();
}

bool is_beyond_last_bits(const ScalarRow& row) {
  return is_beyond(row, [&] { return last_bits_tolerance(row.field().scalar, row[0], row[1]); });
}

}  // namespace

UnexplainedDifferences::UnexplainedDifferences(const Contents& own, const Contents& other,
                                               const Layout& element)
    : own_(&own),
      element_(&element),
      other_(overlay({&own, &other}, element,
                     [](const ScalarRow& row) { return row[0].rank() != row[1].rank(); })) {}

UnexplainedDifferences UnexplainedDifferences::with(Contents other) const {
  UnexplainedDifferences differences = *this;
  differences.other_ = std::move(other);
  return differences;
}

UnexplainedDifferences UnexplainedDifferences::where(auto keep, const auto&... further) const {
  return with(overlay({own_, &other_, &further...}, *element_, keep));
}

std::optional<Mismatch> UnexplainedDifferences::mismatch() const {
  return compare_contents(*own_, other_, *element_, compare::exact());
}

UnexplainedDifferences UnexplainedDifferences::beyond_last_bits(const Contents& own,
                                                                const Contents& other,
                                                                const Layout& element) {
  const auto keep = [](const ScalarRow& row) {
    return is_beyond_last_bits(row) && row[0].rank() != row[1].rank();
  };
  return UnexplainedDifferences(own, own, element).with(overlay({&own, &other}, element, keep));
}

UnexplainedDifferences UnexplainedDifferences::beyond_last_bits() const {
  return where(is_beyond_last_bits);
}

UnexplainedDifferences UnexplainedDifferences::beyond_coarse_tolerance() const {
  const std::vector<double> scales = field_scales(*own_, *element_);
  return where([&](const ScalarRow& row) {
    return is_beyond(row, [&] {
      return coarse_tolerance(row.field().scalar, row[0], row[1],
                              scales[row.field_index(*element_)]);
    });
  });
}

UnexplainedDifferences UnexplainedDifferences::not_reproduced_by(const Contents& rerun) const {
  return with(overlay({own_, &other_, &rerun}, *element_, [](const ScalarRow& row) {
    if (!holds_finite_floats(row) || !row[2].is_finite() || row[0].is_poison() ||
        row[2].is_poison()) {
      return row[1].rank() != row[2].rank();
    }
    return row[1].number() < std::min(row[0].number(), row[2].number()) ||
           row[1].number() > std::max(row[0].number(), row[2].number());
  }));
}

UnexplainedDifferences UnexplainedDifferences::unmoved_by(const Contents& usual,
                                                          const Contents& rerun) const {
  const auto keep = [](const ScalarRow& row) {
    const Scalar scalar = row.field().scalar;
    if (scalar == Scalar::signed_integer || scalar == Scalar::unsigned_integer) {
      return static_cast<double>(rank_distance(row[0], row[1])) >
             bound_factor * static_cast<double>(rank_distance(row[2], row[3]));
    }
    if (!holds_finite_floats(row)) {
      // Only a rerun that makes or removes a NaN or an infinity accounts for one.
      return row[2].rank() == row[3].rank() ||
             (is_float(scalar) && row[2].is_finite() && row[3].is_finite());
    }
    const bool has_moved =
        row[2].is_finite() && row[3].is_finite() && !row[2].is_poison() && !row[3].is_poison();
    return distance(row[0], row[1]) > last_bits_tolerance(scalar, row[0], row[1]) +
                                          (has_moved ? bound_factor * distance(row[2], row[3]) : 0);
  };
  return where(keep, usual, rerun);
}

UnexplainedDifferences UnexplainedDifferences::not_filled_with(std::uint8_t fill) const {
  return where([&](const ScalarRow& row) { return !row[0].is_filled_with(fill); });
}

UnexplainedDifferences UnexplainedDifferences::not_copied_from(std::uint8_t fill) const {
  return where([&](const ScalarRow& row) {
    // Only a part of a bit-field's byte may be unset.
    const bool is_bitwise = row.field().scalar == Scalar::opaque;
    for (ScalarBits own = row[0].bits(), other = row[1].bits(); own != other;
         own >>= 8, other >>= 8) {
      const auto changed = static_cast<std::uint8_t>(own ^ other);
      if ((changed & (other | ~fill)) != 0 || (!is_bitwise && changed != 0 && changed != fill)) {
        return true;
      }
    }
    return false;
  });
}

UnexplainedDifferences UnexplainedDifferences::not_of_floats() const {
  return where([](const ScalarRow& row) { return !is_float(row.field().scalar); });
}

UnexplainedDifferences UnexplainedDifferences::common_with(
    const UnexplainedDifferences& other) const {
  return where([](const ScalarRow& row) { return row[2].bits() != row[0].bits(); }, other.other_);
}

UnexplainedDifferences UnexplainedDifferences::joined_with(
    const UnexplainedDifferences& other) const {
  return with(overlay({&other_, &other.other_, own_}, *element_, [](const ScalarRow& row) {
    const ScalarValue theirs = row[1];
    const ScalarValue own = row[2];
    return theirs.bits() != own.bits();
  }));
}

bool UnexplainedDifferences::has_non_finite() const {
  const auto is_non_finite = [](const ScalarRow& row) {
    return is_float(row.field().scalar) && !holds_finite_floats(row);
  };
  return !where(is_non_finite).empty();
}

bool UnexplainedDifferences::has_zero() const {
  const auto is_zero = [](const ScalarRow& row) {
    return holds_finite_floats(row) && (row[0].number() == 0 || row[1].number() == 0);
  };
  return !where(is_zero).empty();
}

bool UnexplainedDifferences::exceeds(double fraction) const {
  const std::vector<double> peaks = field_peaks(*own_, *element_);
  const auto is_far = [&](const ScalarRow& row) {
    return holds_finite_floats(row) &&
           distance(row[0], row[1]) > fraction * peaks[row.field_index(*element_)];
  };
  return !where(is_far).empty();
}

}  // namespace warpdiff::detail::harness
