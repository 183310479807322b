// The maths functions that a GPU only approximates. The compile step renames calls of each to
// warpdiff_hook_*, so that a run can move their results by the error which CUDA documents.

#include <math.h>

#include <bit>
#include <cmath>
#include <limits>

#include "emu/source/fiber_block.hpp"

namespace warpdiff::detail {
namespace {

template <class Real>
Real moved(Real value, int ulps, double absolute = 0) {
  const double fraction = nudge_of(value);
  if (fraction == 0 || !std::isfinite(value) || value == 0) {
    return value;
  }
  const Real magnitude = std::abs(value);
  const double ulp = std::nextafter(magnitude, std::numeric_limits<Real>::infinity()) - magnitude;
  return static_cast<Real>(value + fraction * (ulps * ulp + absolute));
}

/// The Bessel functions' errors are absolute ones, once they oscillate.
constexpr double float_bessel_error = 2.2e-6;
constexpr double double_bessel_error = 5e-12;
constexpr double bessel_oscillation = 8;

}  // namespace

double nudge_of(double result) noexcept {
  if (running_thread == nullptr) {
    return 0;
  }
  FiberWorker& worker = running_block->worker();
  worker.behaviour.approximated = true;
  for (Observer* watcher : worker.watchers) {
    watcher->on_approximation(*running_thread);
  }
  const MathError& math_error = worker.run.settings.math_error;
  if (!math_error.seed) {
    return math_error.fraction;
  }
  // As on a GPU, the same call is off by the same amount every time.
  const std::uint64_t draw = mix(*math_error.seed, std::bit_cast<std::uint64_t>(result));
  return static_cast<double>(static_cast<std::int64_t>(draw)) * 0x1p-63;
}

float off_by_ulps(float result, int ulps) noexcept {
  return moved(result, ulps);
}

double off_by_ulps(double result, int ulps) noexcept {
  return moved(result, ulps);
}

#define WARPDIFF_UNARY_HOOKS(name, float_ulps, double_ulps) \
  float warpdiff_hook_##name##f(float x) {                  \
    return moved(name##f(x), float_ulps);                   \
  }                                                         \
  double warpdiff_hook_##name(double x) {                   \
    return moved(name(x), double_ulps);                     \
  }

#define WARPDIFF_BINARY_HOOKS(name, float_ulps, double_ulps) \
  float warpdiff_hook_##name##f(float x, float y) {          \
    return moved(name##f(x, y), float_ulps);                 \
  }                                                          \
  double warpdiff_hook_##name(double x, double y) {          \
    return moved(name(x, y), double_ulps);                   \
  }

#define WARPDIFF_BESSEL_HOOKS(name)                                                         \
  float warpdiff_hook_##name##f(float x) {                                                  \
    return moved(name##f(x), 9, std::abs(x) < bessel_oscillation ? 0 : float_bessel_error); \
  }                                                                                         \
  double warpdiff_hook_##name(double x) {                                                   \
    return moved(name(x), 7, std::abs(x) < bessel_oscillation ? 0 : double_bessel_error);   \
  }

extern "C" {

WARPDIFF_UNARY_HOOKS(acos, 2, 2)
WARPDIFF_UNARY_HOOKS(acosh, 4, 3)
WARPDIFF_UNARY_HOOKS(asin, 2, 2)
WARPDIFF_UNARY_HOOKS(asinh, 3, 3)
WARPDIFF_UNARY_HOOKS(atan, 2, 2)
WARPDIFF_UNARY_HOOKS(atanh, 3, 2)
WARPDIFF_UNARY_HOOKS(cbrt, 1, 1)
WARPDIFF_UNARY_HOOKS(cos, 2, 2)
WARPDIFF_UNARY_HOOKS(cosh, 2, 1)
WARPDIFF_UNARY_HOOKS(erf, 2, 2)
WARPDIFF_UNARY_HOOKS(erfc, 4, 5)
WARPDIFF_UNARY_HOOKS(exp, 2, 1)
WARPDIFF_UNARY_HOOKS(exp10, 2, 1)
WARPDIFF_UNARY_HOOKS(exp2, 2, 1)
WARPDIFF_UNARY_HOOKS(expm1, 1, 1)
WARPDIFF_UNARY_HOOKS(lgamma, 6, 4)  // NOLINT(concurrency-mt-unsafe): signgam is never read
WARPDIFF_UNARY_HOOKS(log, 1, 1)
WARPDIFF_UNARY_HOOKS(log10, 2, 1)
WARPDIFF_UNARY_HOOKS(log1p, 1, 1)
WARPDIFF_UNARY_HOOKS(log2, 1, 1)
WARPDIFF_UNARY_HOOKS(sin, 2, 2)
WARPDIFF_UNARY_HOOKS(sinh, 3, 2)
WARPDIFF_UNARY_HOOKS(tan, 4, 2)
WARPDIFF_UNARY_HOOKS(tanh, 2, 1)
WARPDIFF_UNARY_HOOKS(tgamma, 5, 10)

WARPDIFF_BINARY_HOOKS(atan2, 3, 2)
WARPDIFF_BINARY_HOOKS(hypot, 3, 2)
WARPDIFF_BINARY_HOOKS(pow, 4, 2)

WARPDIFF_BESSEL_HOOKS(j0)
WARPDIFF_BESSEL_HOOKS(j1)
WARPDIFF_BESSEL_HOOKS(y0)
WARPDIFF_BESSEL_HOOKS(y1)

}  // extern "C"

}  // namespace warpdiff::detail
