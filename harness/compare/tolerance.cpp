#include "harness/compare/tolerance.hpp"

#include <algorithm>
#include <cmath>

namespace warpdiff::detail {
namespace {

/// Tolerances, in multiples of a type's epsilon.
struct Roundings {
  double last_bits;
  double coarse;
};

Roundings roundings_of(Scalar scalar) {
  switch (scalar) {
    // 16-bit results are mostly computed in float and rounded once, and have no digits to spare.
    case Scalar::float16:
      return {.last_bits = 2, .coarse = 4};
    case Scalar::bfloat16:
      return {.last_bits = 2, .coarse = 2};
    // Errors add up as a random walk, so 256 covers sums of many thousands of terms.
    default:
      return {.last_bits = 4, .coarse = 256};
  }
}

/// Subnormals are no closer together than the smallest normal numbers are.
double magnitude_of(Scalar scalar, ScalarValue left, ScalarValue right) {
  return std::max(
      {std::abs(left.number()), std::abs(right.number()), float_limits(scalar).smallest_normal});
}

}  // namespace

double last_bits_tolerance(Scalar scalar, ScalarValue left, ScalarValue right) {
  return roundings_of(scalar).last_bits * float_limits(scalar).epsilon *
         magnitude_of(scalar, left, right);
}

double coarse_fraction(Scalar scalar) {
  return roundings_of(scalar).coarse * float_limits(scalar).epsilon;
}

// Where terms cancel, a result's error is in proportion to the terms and not to the result. The
// terms are gone by now, so `scale` stands in for them.
double coarse_tolerance(Scalar scalar, ScalarValue left, ScalarValue right, double scale) {
  const double fraction = coarse_fraction(scalar);
  const double own = fraction * magnitude_of(scalar, left, right);
  // However large the other values are, they do not excuse a missing store.
  return left.is_poison() || right.is_poison() ? own : own + fraction * scale;
}

}  // namespace warpdiff::detail
