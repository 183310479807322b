#include "harness/compare/mismatch_map.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "harness/compare/scalar_rows.hpp"

namespace warpdiff::detail {
namespace {

void count_error(ErrorHistogram& histogram, ScalarValue left, ScalarValue right) {
  const ScalarBits low = std::min(left.rank(), right.rank());
  const ScalarBits high = std::max(left.rank(), right.rank());
  if (low == high) {
    return;
  }
  --histogram.bins.front();
  if (std::isfinite(left.number()) && std::isfinite(right.number())) {
    ++histogram.bins.at(std::bit_width(static_cast<std::uint64_t>(high - low)));
  } else {
    ++histogram.not_finite;
  }
}

std::optional<ErrorHistogram> float_errors(const Contents& left, const Contents& right,
                                           const Layout& element) {
  std::uint64_t floats_in_an_element = 0;
  for (const Field& field : element.fields) {
    floats_in_an_element += is_float(field.scalar) ? field.count : 0;
  }
  if (floats_in_an_element == 0) {
    return std::nullopt;
  }
  // All start as equal, so that the chunks which are need no visit.
  ErrorHistogram histogram{.bins = {floats_in_an_element * element_count(left, element)}};
  for (const ElementRange& range : elements_in(left.differing_chunks(right), left, element)) {
    const std::array windows{window_of(left, element, range), window_of(right, element, range)};
    for_each_row(windows, element, [&](const ScalarRow& row) {
      if (is_float(row.field().scalar) && row[0].bits() != row[1].bits()) {
        count_error(histogram, row[0], row[1]);
      }
    });
  }
  return histogram;
}

}  // namespace

MemoryMap map_of_mismatch(const Region& region, const Rule& rule, const Mismatch& mismatch,
                          const Contents& left, const Contents& right) {
  return {.memory = region.name,
          .mark = Mark::mismatched,
          .elements = {extent_of(mismatch.total, region.shape), mismatch.elements},
          .errors = rule.unordered ? std::nullopt : float_errors(left, right, region.element)};
}

}  // namespace warpdiff::detail
