#include "harness/explain/outputs/order_spread.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <unordered_set>

#include "harness/compare/comparison.hpp"
#include "harness/compare/element_window.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail {
namespace {

/// With fewer scalars than this, their mean distance says nothing about values that were not seen.
constexpr std::size_t least_spaced_scalars = 16;

/// A 16-bit sum may be exact in most orders, or lose whole terms in one, so a GPU's order takes it
/// further from the emulator's orders than it does a wider sum.
constexpr long double narrow_float_widths = 3;

/// A sum may borrow the usual range of its neighbours, up to this many times its own. One that
/// moves far less than they do is of another scale.
constexpr long double most_borrowed_widths = 16;

/// Of its magnitude, how far a float must move for rounding not to be the likely reason.
constexpr double gross_share = 0.1;

std::size_t distinct_elements(const Contents& contents, std::size_t element_bytes) {
  std::unordered_set<std::string> seen;
  for (const auto& [chunk, bytes] : contents.chunks()) {
    const ElementWindow window(contents, chunk, element_bytes);
    for (std::size_t start = 0; start < window.bytes.size(); start += element_bytes) {
      seen.emplace(reinterpret_cast<const char*>(&window.bytes[start]), element_bytes);
    }
  }
  return seen.size();
}

}  // namespace

/// Sums of like size can be paired off within the tolerance by mere chance, and 16-bit ones nearly
/// always can. So that makes them a list only if their writers change places too.
OrderEffect effect_of_order(const Contents& own, std::span<const Contents> reordered,
                            const Layout& element, Writers writers) {
  const auto all_agree = [&](const Rule& rule) {
    return std::ranges::none_of(reordered, [&](const Contents& result) {
      return compare_contents(own, result, element, rule).has_value();
    });
  };
  if (all_agree({})) {
    return OrderEffect::changes_values;
  }
  if (all_agree(compare::unordered(compare::exact()))) {
    return OrderEffect::moves_elements;
  }
  if (writers == Writers::stay &&
      (has_narrow_floats(element) || all_agree(compare::relative(gross_share)))) {
    return OrderEffect::changes_values;
  }
  return all_agree(compare::unordered()) ? OrderEffect::moves_elements : OrderEffect::unclear;
}

bool has_fewer_distinct_elements(const Contents& other, std::span<const Contents> reordered,
                                 const Layout& element) {
  if (reordered.empty() || has_floats(element)) {
    return false;
  }
  std::set<std::size_t> counts;
  for (const Contents& result : reordered) {
    counts.insert(distinct_elements(result, element.size));
  }
  // Only a count that no order changes says what another order must give.
  const std::size_t usual = *counts.begin();
  return counts.size() == 1 && usual >= least_spaced_scalars &&
         distinct_elements(other, element.size) < usual - usual / least_spaced_scalars;
}

/// One scalar of a window, with its values in every order.
struct OrderSpread::Sample {
  const Field& field;
  std::size_t field_index;
  std::size_t item;
  /// Of the element, within the window.
  std::size_t start;
  /// The emulator's own result comes first.
  std::span<const ElementWindow> windows;

  [[nodiscard]] ScalarValue in(ByteView window) const {
    return {field, item, window.subspan(start)};
  }
  [[nodiscard]] long double number_in(ByteView window) const {
    return is_float(field.scalar) ? in(window).number()
                                  : static_cast<long double>(in(window).rank());
  }
  [[nodiscard]] std::size_t orders_that_give(ByteView window) const {
    const ScalarBits rank = in(window).rank();
    return static_cast<std::size_t>(std::ranges::count_if(
        windows, [&](const ElementWindow& result) { return in(result.bytes).rank() == rank; }));
  }
  [[nodiscard]] bool moves() const {
    return orders_that_give(windows.front().bytes) != windows.size();
  }
  [[nodiscard]] Range range() const {
    Range own;
    widen(own);
    return own;
  }
  void widen(Range& range) const {
    for (const ElementWindow& result : windows) {
      if (!in(result.bytes).is_poison()) {
        range.include(number_in(result.bytes));
      }
    }
  }
  void copy(ByteView from, Bytes& to) const {
    const std::size_t offset = start + field.offset + item * field.size;
    for (std::size_t byte = offset; byte < offset + field.size; ++byte) {
      to[byte] = static_cast<std::uint8_t>((to[byte] & ~field.bits) | (from[byte] & field.bits));
    }
  }
};

void OrderSpread::Range::include(long double value) {
  if (std::isfinite(value)) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
}

long double OrderSpread::Range::width() const {
  return std::max(highest - lowest, 0.0L);
}

bool OrderSpread::Range::reaches(long double value, long double margin) const {
  return value >= lowest - margin && value <= highest + margin;
}

template <class Visit>
void OrderSpread::for_each_scalar(std::size_t chunk, Visit visit) const {
  std::vector<ElementWindow> windows{{own_, chunk, element_.size}};
  for (const Contents& result : reordered_) {
    windows.emplace_back(result, chunk, element_.size);
  }
  for (std::size_t start = 0; start < windows.front().bytes.size(); start += element_.size) {
    for (std::size_t index = 0; index < element_.fields.size(); ++index) {
      const Field& field = element_.fields[index];
      for (std::size_t item = 0; item < field.count; ++item) {
        visit(Sample{field, index, item, start, windows});
      }
    }
  }
}

OrderSpread::OrderSpread(const Contents& own, std::span<const Contents> reordered,
                         const Layout& element)
    : own_(own), reordered_(reordered), element_(element), fields_(element.fields.size()) {
  std::set<std::size_t> chunks;
  for (const Contents& result : reordered) {
    const std::vector<std::size_t> differing = own.differing_chunks(result);
    chunks.insert(differing.begin(), differing.end());
  }
  std::vector<std::vector<long double>> widths(fields_.size());
  for (const std::size_t chunk : chunks) {
    for_each_scalar(chunk, [&](const Sample& sample) {
      if (!sample.moves()) {
        return;
      }
      sample.widen(fields_[sample.field_index].range);
      ++fields_[sample.field_index].scalars;
      if (is_narrow_float(sample.field.scalar)) {
        widths[sample.field_index].push_back(sample.range().width());
      }
    });
  }
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    if (std::vector<long double>& all = widths[index]; !all.empty()) {
      const auto middle = all.begin() + static_cast<std::ptrdiff_t>(all.size() / 2);
      std::nth_element(all.begin(), middle, all.end());
      fields_[index].usual_width = *middle;
    }
  }
}

/// A float is taken for a sum, whose rounding errors scatter about its own value. An integer is
/// taken for a ticket, an offset or a winner, which any of its neighbours might have drawn.
bool OrderSpread::is_within_reach(const Sample& sample, ByteView other) const {
  if (sample.orders_that_give(other) != 0) {
    return true;
  }
  const FieldSpread& spread = fields_[sample.field_index];
  const long double value = sample.number_in(other);
  if (is_float(sample.field.scalar)) {
    const Range range = sample.range();
    const long double widths = is_narrow_float(sample.field.scalar) ? narrow_float_widths : 1;
    const long double width =
        std::clamp(spread.usual_width, range.width(), most_borrowed_widths * range.width());
    return range.reaches(value, widths * width);
  }
  const long double mean_distance = spread.range.width() / static_cast<long double>(spread.scalars);
  return spread.range.reaches(value,
                              spread.scalars >= least_spaced_scalars ? 2 * mean_distance : 0);
}

OrderSpread::Remainder OrderSpread::remainder_of(const Contents& other) const {
  Remainder remainder{own_, own_};
  for (const std::size_t chunk : own_.differing_chunks(other)) {
    const ElementWindow theirs(other, chunk, element_.size);
    Bytes beyond_reach = ElementWindow(own_, chunk, element_.size).bytes;
    Bytes steady = beyond_reach;
    for_each_scalar(chunk, [&](const Sample& sample) {
      if (!sample.moves()) {
        sample.copy(theirs.bytes, steady);
      } else if (!is_within_reach(sample, theirs.bytes)) {
        sample.copy(theirs.bytes, beyond_reach);
      }
    });
    remainder.beyond_reach.write(theirs.offset, beyond_reach);
    remainder.steady.write(theirs.offset, steady);
  }
  return remainder;
}

}  // namespace warpdiff::detail
