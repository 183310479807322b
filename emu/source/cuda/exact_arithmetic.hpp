#pragma once
#pragma GCC system_header

// The intrinsics whose results are exact. Arithmetic rounds once, in the mode that the function's
// name states, and is never fused.

#include <math.h>

#include "support.hpp"

namespace warpdiff::detail::exact {

WARPDIFF_DETAIL_OPERATION(add(T x, T y), x + y)
WARPDIFF_DETAIL_OPERATION(subtract(T x, T y), x - y)
WARPDIFF_DETAIL_OPERATION(multiply(T x, T y), (x * y))
WARPDIFF_DETAIL_OPERATION(divide(T x, T y), x / y)
WARPDIFF_DETAIL_OPERATION(multiply_add(T x, T y, T z), std::fma(x, y, z))
WARPDIFF_DETAIL_OPERATION(reciprocal(T x), 1 / x)
WARPDIFF_DETAIL_OPERATION(square_root(T x), std::sqrt(x))

/// Going through double is safe: no float's reciprocal root is near enough to a tie to misround.
WARPDIFF_DETAIL_OPERATION(reciprocal_root(T x),
                          static_cast<T>(1 / std::sqrt(static_cast<double>(x))))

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

// Conversions between integers, float and double: by value in a stated mode, and bit for bit.

namespace warpdiff::detail {

template <class To, class From>
WARPDIFF_DETAIL_INLINE To convert(From value) {
  return static_cast<To>(value);
}

}  // namespace warpdiff::detail

#define WARPDIFF_DETAIL_TO_INTEGER(name, mode, From, To) \
  inline To name(From x) {                               \
    return warpdiff::detail::to_integer<To>(x, mode);    \
  }

WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2int, float, int)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2uint, float, unsigned)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2ll, float, long long)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __float2ull, float, unsigned long long)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2int, double, int)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2uint, double, unsigned)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2ll, double, long long)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_INTEGER, __double2ull, double, unsigned long long)

#define WARPDIFF_DETAIL_TO_REAL(name, mode, From, To) \
  inline To name(From x) {                            \
    using namespace warpdiff::detail;                 \
    return evaluate<convert<To, From>>(mode, x);      \
  }

WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __int2float, int, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __uint2float, unsigned, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ll2float, long long, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ull2float, unsigned long long, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __double2float, double, float)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ll2double, long long, double)
WARPDIFF_DETAIL_IN_EACH_MODE(WARPDIFF_DETAIL_TO_REAL, __ull2double, unsigned long long, double)
WARPDIFF_DETAIL_TO_REAL(__int2double_rn, Rounding::nearest, int, double)
WARPDIFF_DETAIL_TO_REAL(__uint2double_rn, Rounding::nearest, unsigned, double)

#define WARPDIFF_DETAIL_REINTERPRET(name, From, To) \
  inline To name(From x) {                          \
    return warpdiff::detail::bit_cast<To>(x);       \
  }

WARPDIFF_DETAIL_REINTERPRET(__float_as_int, float, int)
WARPDIFF_DETAIL_REINTERPRET(__float_as_uint, float, unsigned)
WARPDIFF_DETAIL_REINTERPRET(__int_as_float, int, float)
WARPDIFF_DETAIL_REINTERPRET(__uint_as_float, unsigned, float)
WARPDIFF_DETAIL_REINTERPRET(__double_as_longlong, double, long long)
WARPDIFF_DETAIL_REINTERPRET(__longlong_as_double, long long, double)

inline int __double2hiint(double x) {
  return static_cast<int>(warpdiff::detail::to_bits(x) >> 32);
}

inline int __double2loint(double x) {
  return static_cast<int>(warpdiff::detail::to_bits(x));
}

inline double __hiloint2double(int high, int low) {
  using namespace warpdiff::detail;
  return from_bits<double>(join_words(to_bits(high), to_bits(low)));
}

// min and max in the global namespace, and fmin and fmax as the GPU computes them.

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

// Giving the C library's function another symbol also redirects std::fmin and std::fmax, and leaves
// them usable in constant expressions. C allows either sign of zero, so host code may use them too.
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
