#pragma once

#include "core/model/layout.hpp"
#include "harness/compare/scalars.hpp"

// The two fixed limits on how far apart finite floats of one type may be.

namespace warpdiff::detail {

/// A few ULP. A difference within it needs no explanation.
double last_bits_tolerance(Scalar scalar, ScalarValue left, ScalarValue right);

/// The coarse tolerance, as a fraction of a magnitude.
double coarse_fraction(Scalar scalar);

/// What everyday rounding stays within. `scale` is the typical magnitude of the values' field.
double coarse_tolerance(Scalar scalar, ScalarValue left, ScalarValue right, double scale);

}  // namespace warpdiff::detail
