#pragma once
#pragma GCC system_header

// min and max in the global namespace, and fmin and fmax as the GPU computes them.

#include <math.h>

#include "rounding.hpp"
#include "support.hpp"

namespace warpdiff::detail {

// On the GPU -0 is less than +0, and a number wins over any NaN, even a signalling one.

template <class T>
WARPDIFF_DETAIL_INLINE T lesser(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return x < y ? x : y;
  } else if (x == y) {
    return from_bits<T>(to_bits(x) | to_bits(y));
  } else {
    return x < y || y != y ? with_gpu_nan(x) : y;
  }
}

template <class T>
WARPDIFF_DETAIL_INLINE T greater(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return x > y ? x : y;
  } else if (x == y) {
    return from_bits<T>(to_bits(x) & to_bits(y));
  } else {
    return x > y || y != y ? with_gpu_nan(x) : y;
  }
}

}  // namespace warpdiff::detail

#define WARPDIFF_DETAIL_MIN_MAX(min_name, max_name, X, Y)             \
  inline std::common_type_t<X, Y> min_name(X x, Y y) {                \
    return warpdiff::detail::lesser<std::common_type_t<X, Y>>(x, y);  \
  }                                                                   \
  inline std::common_type_t<X, Y> max_name(X x, Y y) {                \
    return warpdiff::detail::greater<std::common_type_t<X, Y>>(x, y); \
  }

#define WARPDIFF_DETAIL_MIXED_MIN_MAX(A, B) \
  WARPDIFF_DETAIL_MIN_MAX(min, max, A, A)   \
  WARPDIFF_DETAIL_MIN_MAX(min, max, A, B)   \
  WARPDIFF_DETAIL_MIN_MAX(min, max, B, A)   \
  WARPDIFF_DETAIL_MIN_MAX(min, max, B, B)

WARPDIFF_DETAIL_MIXED_MIN_MAX(int, unsigned)
WARPDIFF_DETAIL_MIXED_MIN_MAX(long, unsigned long)
WARPDIFF_DETAIL_MIXED_MIN_MAX(long long, unsigned long long)
WARPDIFF_DETAIL_MIXED_MIN_MAX(float, double)
WARPDIFF_DETAIL_MIN_MAX(umin, umax, unsigned, unsigned)
WARPDIFF_DETAIL_MIN_MAX(llmin, llmax, long long, long long)
WARPDIFF_DETAIL_MIN_MAX(ullmin, ullmax, unsigned long long, unsigned long long)

// Giving the C library's function another symbol also redirects std::fmin and std::fmax, and
// leaves them usable in constant expressions. C permits either zero, so host code may share them.
#ifndef WARPDIFF_DETAIL_LINT

#define WARPDIFF_DETAIL_REDIRECT(T, name, operation)                                           \
  extern "C" T name(T, T) noexcept __asm__("warpdiff_" #name);                                 \
  extern "C" inline __attribute__((used)) WARPDIFF_DETAIL_OPAQUE T warpdiff_##name(T x, T y) { \
    return warpdiff::detail::operation(x, y);                                                  \
  }

WARPDIFF_DETAIL_REDIRECT(float, fminf, lesser)
WARPDIFF_DETAIL_REDIRECT(float, fmaxf, greater)
WARPDIFF_DETAIL_REDIRECT(double, fmin, lesser)
WARPDIFF_DETAIL_REDIRECT(double, fmax, greater)

#endif
