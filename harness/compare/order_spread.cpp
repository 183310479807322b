#include "harness/compare/order_spread.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <string>
#include <unordered_set>

#include "harness/compare/comparison.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The fewest scalars whose mean spacing is a guide to which other values may occur.
constexpr std::size_t least_spaced_scalars = 16;

/// The GPU's value of a float may lie outside the range of the emulator's values by that range's
/// width. A 16-bit sum gets this many widths, since it may lose whole terms in a rare order.
constexpr long double narrow_float_widths = 3;

/// A sum's range is widened to the usual range of its field, but to at most this many times its own
/// width. A sum that varies far less than the others is probably of another scale.
constexpr long double most_borrowed_widths = 16;

/// A float that changes by more than this share of its magnitude is unlikely to have changed by
/// rounding.
constexpr double gross_share = 0.1;

std::size_t distinct_elements(const Contents& contents, const Layout& element) {
  std::unordered_set<std::string> seen;
  for (const ElementRange& range : elements_in(present_chunks(contents), contents, element)) {
    const Bytes window = window_of(contents, element, range);
    for (std::size_t start = 0; start < window.size(); start += element.size) {
      seen.emplace(reinterpret_cast<const char*>(&window[start]), element.size);
    }
  }
  return seen.size();
}

/// Each ScalarRow of these windows holds the emulator's own result, its results in the other
/// orders, and lastly `other`.
std::vector<Bytes> windows_of(const Contents& own, std::span<const Contents> reordered,
                              const Contents& other, const Layout& element, ElementRange range) {
  std::vector<Bytes> windows{window_of(own, element, range)};
  for (const Contents& result : reordered) {
    windows.push_back(window_of(result, element, range));
  }
  windows.push_back(window_of(other, element, range));
  return windows;
}

long double number_of(const ScalarRow& row, std::size_t result) {
  return is_float(row.field().scalar) ? row[result].number()
                                      : static_cast<long double>(row[result].rank());
}

/// How many of the emulator's orders give the value that this result has.
std::size_t orders_that_give(const ScalarRow& row, std::size_t result) {
  std::size_t count = 0;
  for (std::size_t order = 0; order + 1 < row.results(); ++order) {
    count += row[order].rank() == row[result].rank() ? 1 : 0;
  }
  return count;
}

bool varies_with_order(const ScalarRow& row) {
  return orders_that_give(row, 0) + 1 != row.results();
}

struct Range {
  long double lowest = std::numeric_limits<long double>::infinity();
  long double highest = -std::numeric_limits<long double>::infinity();

  void include(long double value) {
    if (std::isfinite(value)) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
  }

  [[nodiscard]] long double width() const { return std::max(highest - lowest, 0.0L); }
  [[nodiscard]] bool reaches(long double value, long double margin) const {
    return value >= lowest - margin && value <= highest + margin;
  }
};

Range range_of(const ScalarRow& row) {
  Range range;
  for (std::size_t order = 0; order + 1 < row.results(); ++order) {
    if (!row[order].is_poison()) {
      range.include(number_of(row, order));
    }
  }
  return range;
}

/// Statistics over those scalars of one field that vary with the order.
struct FieldSpread {
  Range range;
  std::size_t scalars = 0;
  /// For a field of 16-bit floats, the median width of the scalars' ranges. 0 for other fields.
  long double usual_width = 0;
};

std::vector<FieldSpread> spread_of_fields(const Contents& own, std::span<const Contents> reordered,
                                          const Layout& element) {
  std::vector<FieldSpread> fields(element.fields.size());
  std::set<std::size_t> chunks;
  for (const Contents& result : reordered) {
    const std::vector<std::size_t> differing = own.differing_chunks(result);
    chunks.insert(differing.begin(), differing.end());
  }
  std::vector<std::vector<long double>> widths(fields.size());
  for (const ElementRange& elements : elements_in({chunks.begin(), chunks.end()}, own, element)) {
    for_each_row(windows_of(own, reordered, own, element, elements), element,
                 [&](const ScalarRow& row) {
                   if (!varies_with_order(row)) {
                     return;
                   }
                   const Range range = range_of(row);
                   FieldSpread& field = fields[row.field_index(element)];
                   field.range.include(range.lowest);
                   field.range.include(range.highest);
                   ++field.scalars;
                   if (is_narrow_float(row.field().scalar)) {
                     widths[row.field_index(element)].push_back(range.width());
                   }
                 });
  }
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (std::vector<long double>& all = widths[index]; !all.empty()) {
      const auto middle = all.begin() + static_cast<std::ptrdiff_t>(all.size() / 2);
      std::nth_element(all.begin(), middle, all.end());
      fields[index].usual_width = *middle;
    }
  }
  return fields;
}

/// A float is treated as a sum, whose rounding errors scatter around its own value. An integer is
/// treated as a ticket, an offset or a winner's index, so it may take any value in its field's
/// range.
bool is_within_reach(const ScalarRow& row, const FieldSpread& spread) {
  const std::size_t other = row.results() - 1;
  if (orders_that_give(row, other) != 0) {
    return true;
  }
  const long double value = number_of(row, other);
  if (is_float(row.field().scalar)) {
    const Range range = range_of(row);
    const long double widths = is_narrow_float(row.field().scalar) ? narrow_float_widths : 1;
    const long double width =
        std::clamp(spread.usual_width, range.width(), most_borrowed_widths * range.width());
    return range.reaches(value, widths * width);
  }
  const long double mean_distance = spread.range.width() / static_cast<long double>(spread.scalars);
  return spread.range.reaches(value,
                              spread.scalars >= least_spaced_scalars ? 2 * mean_distance : 0);
}

}  // namespace

/// Sums of similar size can pair up within the tolerance by chance, and 16-bit sums nearly always
/// do. So a successful pairing shows a reordered list only if the writing threads changed places
/// too.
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
    counts.insert(distinct_elements(result, element));
  }
  // The count predicts the result of another order only if all the orders tried agree on it.
  const std::size_t usual = *counts.begin();
  return counts.size() == 1 && usual >= least_spaced_scalars &&
         distinct_elements(other, element) < usual - usual / least_spaced_scalars;
}

OrderRemainder beyond_order_spread(const Contents& own, std::span<const Contents> reordered,
                                   const Contents& other, const Layout& element) {
  const std::vector<FieldSpread> fields = spread_of_fields(own, reordered, element);
  OrderRemainder remainder{own, own};
  for (const ElementRange& elements : elements_in(own.differing_chunks(other), own, element)) {
    const std::vector<Bytes> windows = windows_of(own, reordered, other, element, elements);
    Bytes beyond_reach = windows.front();
    Bytes constant = windows.front();
    for_each_row(windows, element, [&](const ScalarRow& row) {
      if (!varies_with_order(row)) {
        row.copy(windows.size() - 1, constant);
      } else if (!is_within_reach(row, fields[row.field_index(element)])) {
        row.copy(windows.size() - 1, beyond_reach);
      }
    });
    remainder.beyond_reach.write(elements.first * element.size, beyond_reach);
    remainder.constant.write(elements.first * element.size, constant);
  }
  return remainder;
}

}  // namespace warpdiff::detail::harness
