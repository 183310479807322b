#pragma once
#pragma GCC system_header

// The fast, approximate intrinsics.
//
// Each normally gives the accurate value. In a rerun that injects maths errors, or rounds upward or
// downward, the value is off by the error that CUDA documents. Rounding alone would not show that
// error: near a zero of __sinf it is thousands of ULP.

#include <math.h>

#include "runtime_calls.hpp"
#include "support.hpp"

namespace warpdiff::detail::fast {

/// The most that one ULP of a float can be, relative to its value.
inline constexpr float ulp = 0x1p-23F;

inline float off_by(float value, float absolute, float relative) {
  const Rounding mode = ambient_rounding();
  if (!__builtin_isfinite(value)) {
    return value;
  }
  const float error = absolute + relative * std::fabs(value);
  if (mode == Rounding::nearest) {
    const auto fraction = static_cast<float>(nudge_of(value));
    return fraction == 0 ? value : value + fraction * error;
  }
  return mode == Rounding::up ? value + error : value - error;
}

/// The error is 2^-21.19 in [-pi, pi]. Further out, rounding in the angle's scaling dominates it.
inline float sine_error(float angle) {
  return 4.18e-7F + 2 * ulp * std::fabs(angle);
}

}  // namespace warpdiff::detail::fast

// glibc declares most of these names, with C linkage, and defines none.
extern "C" {

inline float __sinf(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(sinf(x), sine_error(x), 0);
}

inline float __cosf(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(cosf(x), sine_error(x), 0);
}

inline void __sincosf(float x, float* sine, float* cosine) noexcept {
  *sine = __sinf(x);
  *cosine = __cosf(x);
}

/// The GPU divides __sinf by __cosf, and so inherits the errors of both.
inline float __tanf(float x) noexcept {
  using namespace warpdiff::detail::fast;
  const float tangent = tanf(x);
  return off_by(tangent, 2 * sine_error(x) * (1 + tangent * tangent), 2 * ulp);
}

inline float __tanhf(float x) noexcept {
  return warpdiff::detail::fast::off_by(tanhf(x), 0, 0x1p-11F);
}

inline float __log2f(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(log2f(x), 0x1p-22F, 2 * ulp);
}

inline float __logf(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(logf(x), 3.59e-7F, 3 * ulp);
}

inline float __log10f(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(log10f(x), 0x1p-24F, 3 * ulp);
}

inline float __expf(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(expf(x), 0, (2 + 1.173F * fminf(fabsf(x), 128)) * ulp);
}

inline float __exp10f(float x) noexcept {
  using namespace warpdiff::detail::fast;
  return off_by(exp10f(x), 0, (2 + 2.97F * fminf(fabsf(x), 128)) * ulp);
}

/// Computed as on the GPU, so that a negative base gives NaN.
inline float __powf(float x, float y) noexcept {
  using namespace warpdiff::detail::fast;
  const float exponent = y * __log2f(x);
  return off_by(exp2f(exponent), 0, y < 0 ? -2 * ulp : 2 * ulp);
}

/// The GPU multiplies by a reciprocal, which is zero for a divisor above 2^126.
inline float __fdividef(float x, float y) noexcept {
  using namespace warpdiff::detail::fast;
  if (fabsf(y) > 0x1p126F) {
    return x * copysignf(0, y);
  }
  return off_by(x / y, 0, 2 * ulp);
}

}  // extern "C"
