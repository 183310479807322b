#pragma once
#pragma GCC system_header

// The intrinsics that round once, in the mode that their name states, and are never fused.

#include <math.h>

#include "rounding.hpp"
#include "support.hpp"

namespace warpdiff::detail::exact {

template <class T>
WARPDIFF_DETAIL_INLINE T add(T x, T y) {
  return x + y;
}

template <class T>
WARPDIFF_DETAIL_INLINE T subtract(T x, T y) {
  return x - y;
}

template <class T>
WARPDIFF_DETAIL_INLINE T multiply(T x, T y) {
  return x * y;
}

template <class T>
WARPDIFF_DETAIL_INLINE T divide(T x, T y) {
  return x / y;
}

template <class T>
WARPDIFF_DETAIL_INLINE T multiply_add(T x, T y, T z) {
  return std::fma(x, y, z);
}

template <class T>
WARPDIFF_DETAIL_INLINE T reciprocal(T x) {
  return 1 / x;
}

template <class T>
WARPDIFF_DETAIL_INLINE T square_root(T x) {
  return std::sqrt(x);
}

/// No float's reciprocal root lies so near a tie that the detour through double rounds it wrongly.
template <class T>
WARPDIFF_DETAIL_INLINE T reciprocal_root(T x) {
  return static_cast<T>(1 / std::sqrt(static_cast<double>(x)));
}

}  // namespace warpdiff::detail::exact

#define WARPDIFF_DETAIL_EXACT_UNARY(name, mode, T, operation)    \
  inline T name(T x) {                                           \
    using namespace warpdiff::detail;                            \
    return with_gpu_nan(evaluate<exact::operation<T>>(mode, x)); \
  }

#define WARPDIFF_DETAIL_EXACT_BINARY(name, mode, T, operation)      \
  inline T name(T x, T y) {                                         \
    using namespace warpdiff::detail;                               \
    return with_gpu_nan(evaluate<exact::operation<T>>(mode, x, y)); \
  }

#define WARPDIFF_DETAIL_EXACT_FMA(name, mode, T)                          \
  inline T name(T x, T y, T z) {                                          \
    using namespace warpdiff::detail;                                     \
    return with_gpu_nan(evaluate<exact::multiply_add<T>>(mode, x, y, z)); \
  }

WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __fadd, float, add)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __fsub, float, subtract)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __fmul, float, multiply)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __fdiv, float, divide)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_UNARY, __frcp, float, reciprocal)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_UNARY, __fsqrt, float, square_root)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_FMA, __fmaf, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_FMA, __fmaf_ieee, float)
WARPDIFF_DETAIL_EXACT_UNARY(__frsqrt_rn, Rounding::nearest, float, reciprocal_root)

WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __dadd, double, add)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __dsub, double, subtract)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __dmul, double, multiply)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_BINARY, __ddiv, double, divide)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_UNARY, __drcp, double, reciprocal)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_UNARY, __dsqrt, double, square_root)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_EXACT_FMA, __fma, double)

/// Clamps to [+0, 1]; NaN gives +0.
inline float __saturatef(float x) {
  if (x >= 1) {
    return 1;
  }
  return x > 0 ? x : 0;
}
