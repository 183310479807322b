#include "harness/compare/comparator.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace warpdiff::detail::harness {
namespace {

using Method = Rule::Method;

constexpr double infinity = std::numeric_limits<double>::infinity();

int compare_bytes(ByteView left, ByteView right) {
  return std::memcmp(left.data(), right.data(), left.size());
}

double larger_magnitude(ScalarValue left, ScalarValue right) {
  return std::max(std::abs(left.number()), std::abs(right.number()));
}

/// The gap between two values that must be exactly equal.
Gap outright_gap(const Field& field, ScalarValue left, ScalarValue right) {
  if (!is_float(field.scalar)) {
    return {infinity, static_cast<long double>(rank_distance(left, right))};
  }
  const double apart = distance(left, right);
  return {infinity, std::isnan(apart) ? infinity : apart};
}

/// Whether two arrays of finite numbers agree within a fraction of their own magnitudes.
template <class Real>
bool are_close(ByteView left, ByteView right, double fraction) {
  bool close = true;
  for (std::size_t at = 0; at < left.size(); at += sizeof(Real)) {
    Real own = 0;
    Real other = 0;
    std::memcpy(&own, &left[at], sizeof own);
    std::memcpy(&other, &right[at], sizeof other);
    const double apart = std::abs(static_cast<double>(own) - other);
    close &= apart < infinity && apart <= fraction * std::max(std::abs(own), std::abs(other));
  }
  return close;
}

std::optional<Gap> gap_beyond(long double distance, long double tolerance) {
  if (distance <= tolerance) {
    return std::nullopt;
  }
  return Gap{tolerance > 0 ? static_cast<double>(distance / tolerance) : infinity, distance};
}

}  // namespace

ElementComparator::ElementComparator(const Layout& element, const Rule& rule,
                                     const Contents& reference)
    : element_(element), rule_(rule), reference_(reference) {
  for (const Field& field : element.fields) {
    for (std::size_t item = 0; item < field.count; ++item) {
      scalars_.push_back({&field, item});
    }
  }
  for (const Scalar real : {Scalar::float32, Scalar::float64}) {
    const auto is_real = [&](const Field& field) { return field.scalar == real; };
    if (rule.method == Method::standard && !scalars_.empty() &&
        std::ranges::all_of(element.fields, is_real)) {
      only_real_ = real;
      fraction_ = coarse_fraction(real);
    }
  }
  sort_key_ = scalars_;
  std::stable_partition(sort_key_.begin(), sort_key_.end(),
                        [](ScalarPlace place) { return !is_float(place.field->scalar); });
}

std::optional<Disagreement> ElementComparator::examine(ByteView left, ByteView right) {
  if (only_real_ && (*only_real_ == Scalar::float32 ? are_close<float>(left, right, fraction_)
                                                    : are_close<double>(left, right, fraction_))) {
    return std::nullopt;
  }
  if (compare_bytes(left, right) == 0 ||
      (rule_.method == Method::custom && rule_.equal(left.data(), right.data()))) {
    return std::nullopt;
  }
  std::optional<Disagreement> found;
  for (const ScalarPlace place : scalars_) {
    const std::optional<Gap> gap = scalar_gap(place, left, right);
    if (gap && !found) {
      found = Disagreement{place, place, *gap};
    } else if (gap && *gap > found->gap && rule_.method != Method::custom) {
      found->worst = place;
      found->gap = *gap;
    }
  }
  return found;
}

bool ElementComparator::agree(ByteView left, ByteView right) {
  if (rule_.method == Method::custom) {
    return compare_bytes(left, right) == 0 || rule_.equal(left.data(), right.data());
  }
  return std::ranges::none_of(
      scalars_, [&](ScalarPlace place) { return scalar_gap(place, left, right).has_value(); });
}

bool ElementComparator::sorts_before(ByteView left, ByteView right) const {
  for (const ScalarPlace place : sort_key_) {
    const ScalarBits left_rank = place.in(left).rank();
    const ScalarBits right_rank = place.in(right).rank();
    if (left_rank != right_rank) {
      return left_rank < right_rank;
    }
  }
  return compare_bytes(left, right) < 0;
}

bool ElementComparator::is_out_of_reach(ByteView left, ByteView right) {
  // With a relative tolerance of 1 or more, a value can agree with one that is further away.
  if (rule_.method == Method::custom || rule_.relative >= 1) {
    return false;
  }
  for (const ScalarPlace place : sort_key_) {
    const bool same_rank = place.in(left).rank() == place.in(right).rank();
    if (is_float(place.field->scalar)) {
      // A poison value has a tighter tolerance, so values beyond it may still agree with `left`.
      return !same_rank && !place.in(right).is_poison() && scalar_gap(place, left, right);
    }
    if (!same_rank) {
      return true;
    }
  }
  return false;
}

std::optional<Gap> ElementComparator::scalar_gap(ScalarPlace place, ByteView left, ByteView right) {
  const Field& field = *place.field;
  const ScalarValue a = place.in(left);
  const ScalarValue b = place.in(right);
  if (a.bits() == b.bits()) {
    return std::nullopt;
  }
  if (rule_.method == Method::custom) {
    return outright_gap(field, a, b);
  }
  if (!is_float(field.scalar) || !a.is_finite() || !b.is_finite()) {
    return a.rank() == b.rank() ? std::nullopt : std::optional(outright_gap(field, a, b));
  }
  const double apart = distance(a, b);
  switch (rule_.method) {
    case Method::exact:
      return outright_gap(field, a, b);
    case Method::ulps:
      return gap_beyond(static_cast<long double>(rank_distance(a, b)), rule_.ulps);
    case Method::tolerance:
      return apart == 0
                 ? std::nullopt
                 : gap_beyond(apart, rule_.absolute + rule_.relative * larger_magnitude(a, b));
    default:
      if (scales_.empty()) {
        scales_ = field_scales(reference_, element_);
      }
      return gap_beyond(
          apart, coarse_tolerance(field.scalar, a, b, scales_[&field - element_.fields.data()]));
  }
}

}  // namespace warpdiff::detail::harness
