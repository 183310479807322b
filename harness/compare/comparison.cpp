#include "harness/compare/comparison.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <stdexcept>
#include <string_view>

#include <vector>
#include <warpdiff/error.hpp>

#include "harness/compare/comparator.hpp"
#include "harness/compare/elements.hpp"

namespace warpdiff::detail::harness {
namespace {

Difference describe(std::uint64_t index, ByteView left, ByteView right, ScalarPlace place) {
  const std::size_t within = place.field->offset + place.item * place.field->size;
  return {.element = index,
          .member = member_name(*place.field, place.item),
          .offset = index * left.size() + within,
          .left = place.in(left).text(),
          .right = place.in(right).text()};
}

/// Calls `visit` with the index and the two values of each element in the differing chunks.
void visit_in_order(const Contents& left, const Contents& right, const Layout& element,
                    const std::vector<std::size_t>& differing_chunks, auto visit) {
  for (const ElementRange& range : elements_in(differing_chunks, left, element)) {
    const Elements own(left, element, {range});
    const Elements other(right, element, {range});
    for (std::size_t position = 0; position < own.size(); ++position) {
      visit(own.index(position), own[position], other[position]);
    }
  }
}

/// Calls `visit` for the elements that find no agreeing partner anywhere on the other side.
void visit_unpaired(const Contents& left, const Contents& right, const Layout& element,
                    const std::vector<std::size_t>& differing_chunks, ElementComparator& comparator,
                    auto visit) {
  // A partner may lie in a chunk that is equal on both sides, so every stored chunk takes part.
  std::vector<std::size_t> chunks;
  std::ranges::set_union(differing_chunks, present_chunks(left), std::back_inserter(chunks));
  const std::vector<ElementRange> ranges = elements_in(chunks, left, element);
  const Elements own(left, element, ranges);
  const Elements other(right, element, ranges);
  const Unpaired unpaired = pair_up(own, other, comparator);
  for (std::size_t nth = 0; nth < unpaired.left.size(); ++nth) {
    const std::size_t position = unpaired.left[nth];
    visit(own.index(position), own[position], other[unpaired.right[nth]]);
  }
}

void count_error(ErrorHistogram& histogram, ScalarValue left, ScalarValue right) {
  const auto ulps = static_cast<std::uint64_t>(rank_distance(left, right));
  if (ulps == 0) {
    return;
  }
  --histogram.bins.front();
  if (left.is_finite() && right.is_finite()) {
    ++histogram.bins.at(std::bit_width(ulps));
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
  // Count every float as equal at first, so that equal chunks need not be visited.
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

std::string member_name(const Field& field, std::size_t item) {
  if (field.count == 1) {
    return field.path;
  }
  return field.scalar == Scalar::opaque ? fmt::format("{} (byte {})", field.path, item)
                                        : fmt::format("{}[{}]", field.path, item);
}

std::optional<Mismatch> compare_contents(const Contents& left, const Contents& right,
                                         const Layout& element, const Rule& rule) {
  if (left.size() != right.size()) {
    throw std::invalid_argument("warpdiff: two results for one memory differ in size");
  }
  if (rule.method == Rule::Method::ignored) {
    return std::nullopt;
  }
  const std::vector<std::size_t> differing = left.differing_chunks(right);
  if (differing.empty()) {
    return std::nullopt;
  }
  ElementComparator comparator(element, rule, left);
  Mismatch mismatch{.total = element_count(left, element)};
  Gap worst_gap;
  const auto examine = [&](std::uint64_t index, ByteView own, ByteView other) {
    const std::optional<Disagreement> found = comparator.examine(own, other);
    if (!found) {
      return;
    }
    mismatch.elements.insert(index);
    const bool is_first = mismatch.count++ == 0;
    if (is_first) {
      mismatch.first = describe(index, own, other, found->first);
    }
    if (is_first || found->gap > worst_gap) {
      mismatch.worst = describe(index, own, other, found->worst);
      worst_gap = found->gap;
    }
  };
  if (rule.unordered) {
    visit_unpaired(left, right, element, differing, comparator, examine);
  } else {
    visit_in_order(left, right, element, differing, examine);
  }
  return mismatch.count == 0 ? std::nullopt : std::optional(std::move(mismatch));
}

MemoryMap map_of_mismatch(const Region& region, const Rule& rule, const Mismatch& mismatch,
                          const Contents& left, const Contents& right) {
  return {.memory = region.name,
          .mark = Mark::mismatched,
          .elements = {extent_of(mismatch.total, region.shape), mismatch.elements},
          .errors = rule.unordered ? std::nullopt : float_errors(left, right, region.element)};
}

}  // namespace warpdiff::detail::harness

namespace warpdiff::compare {
namespace {

using detail::Rule;

double checked(std::string_view call, double bound) {
  if (std::isnan(bound) || bound < 0) {
    throw Error(fmt::format("warpdiff: compare::{}: a tolerance must be 0 or more, but is {}", call,
                            bound));
  }
  return bound;
}

}  // namespace

Rule exact() {
  return {.method = Rule::Method::exact};
}

Rule ulps(std::uint64_t most) {
  // ulps(-1) compiles, and would let every pair of numbers pass.
  if (const auto as_written = static_cast<std::int64_t>(most); as_written < 0) {
    throw Error(fmt::format("warpdiff: compare::ulps: a tolerance must be 0 or more, but is {}",
                            as_written));
  }
  return {.method = Rule::Method::ulps, .ulps = most};
}

Rule tolerance(double absolute, double relative) {
  return {.method = Rule::Method::tolerance,
          .absolute = checked("tolerance", absolute),
          .relative = checked("tolerance", relative)};
}

Rule absolute(double most) {
  return tolerance(checked("absolute", most), 0);
}

Rule relative(double most) {
  return tolerance(0, checked("relative", most));
}

Rule unordered(Rule each) {
  each.unordered = true;
  return each;
}

Rule ignored() {
  return {.method = Rule::Method::ignored};
}

}  // namespace warpdiff::compare
