#pragma once
#pragma GCC system_header

// What half and bfloat16 need beyond the toolkit's host code, written once for both. Their headers
// in overrides/ expand the macros below.
//
// nvcc may fuse a product with a sum. So this arithmetic follows the current rounding mode, as
// float does, which lets a rerun vary it. The toolkit's code would always round to nearest.

#include <math.h>

#include <cstring>

#include "atomics.hpp"
#include "exact_arithmetic.hpp"
#include "fast_math.hpp"
#include "math_library.hpp"
#include "memory.hpp"
#include "support.hpp"
#include "synchronisation.hpp"

/// Replaces the memcpy with which the toolkit reinterprets a local value. A real memcpy would call
/// the emulator in every conversion.
template <class To, class From>
WARPDIFF_DETAIL_INLINE void* __warpdiff_copy_bits(To* to, const From* from, std::size_t /*bytes*/) {
  *to = warpdiff::detail::bit_cast<To>(*from);
  return to;
}

namespace std {
using ::__warpdiff_copy_bits;
}

namespace warpdiff::detail::narrow {

/// Converts T to and from float; casts will not do, since users may turn them off.
template <class T>
struct Format;

template <class T>
WARPDIFF_DETAIL_INLINE float widen(T value) {
  return Format<T>::to_float(value);
}

template <class T>
WARPDIFF_DETAIL_INLINE T round_to(float value) {
  return Format<T>::from_float(value, ambient_rounding());
}

template <class T>
WARPDIFF_DETAIL_INLINE T add(T a, T b) {
  return round_to<T>(narrow::widen(a) + narrow::widen(b));
}

/// Computes a * b + c, and rounds an inexact result to the neighbour whose last bit is odd.
/// Rounding that again to a narrower type gives the same result as rounding only once.
WARPDIFF_DETAIL_OPAQUE inline float fma_to_odd(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double lost = fabs(product) > fabs(c) ? c - (sum - product) : product - (sum - c);
  const auto rounded = static_cast<float>(sum);
  const double excess = (sum - rounded) + lost;
  const std::uint32_t bits = to_bits(rounded);
  if (!(fabs(excess) > 0) || bits % 2 != 0) {
    return rounded;
  }
  const bool away_from_zero = (excess < 0) == (bits >> 31 != 0);
  return from_bits<float>(away_from_zero ? bits + 1 : bits - 1);
}

/// Shuffles both halves of a pair in one warp operation.
template <class Pair>
WARPDIFF_DETAIL_INLINE Pair shuffle_pair(WarpOperation operation, unsigned mask, const Pair& value,
                                         unsigned lane, int width) {
  using T = decltype(Pair::x);
  const unsigned word = unsigned{detail::to_bits(value.y)} << 16 | detail::to_bits(value.x);
  const unsigned received = shuffle(operation, mask, word, lane, width);
  return Pair(from_bits<T>(received), from_bits<T>(received >> 16));
}

}  // namespace warpdiff::detail::narrow

/// `name` is how the toolkit's functions spell T: half or bfloat16. from_float is not inlined,
/// since a copy of it in every operation would make kernels slow to compile.
#define WARPDIFF_DETAIL_NARROW_FORMAT(T, name)                                                \
  template <>                                                                                 \
  struct warpdiff::detail::narrow::Format<T> {                                                \
    WARPDIFF_DETAIL_INLINE static float to_float(T value) { return __##name##2float(value); } \
    __attribute__((noinline, flatten)) static T from_float(float value, Rounding mode) {      \
      if (mode == Rounding::nearest) {                                                        \
        return __float2##name##_rn(value);                                                    \
      }                                                                                       \
      if (mode == Rounding::zero) {                                                           \
        return __float2##name##_rz(value);                                                    \
      }                                                                                       \
      return mode == Rounding::up ? __float2##name##_ru(value) : __float2##name##_rd(value);  \
    }                                                                                         \
  };

// Conversions to integers. The toolkit already has the ones that round toward zero.

#define WARPDIFF_DETAIL_NARROW_TO_INTEGER(name, mode, T, Integer)                         \
  inline Integer name(T x) {                                                              \
    namespace detail = warpdiff::detail;                                                  \
    return detail::to_integer<Integer>(detail::narrow::widen(x), detail::Rounding::mode); \
  }

#define WARPDIFF_DETAIL_NARROW_ROUNDINGS(name, T, Integer)          \
  WARPDIFF_DETAIL_NARROW_TO_INTEGER(name##_rn, nearest, T, Integer) \
  WARPDIFF_DETAIL_NARROW_TO_INTEGER(name##_ru, up, T, Integer)      \
  WARPDIFF_DETAIL_NARROW_TO_INTEGER(name##_rd, down, T, Integer)

#define WARPDIFF_DETAIL_NARROW_CONVERSIONS(T, name)                      \
  WARPDIFF_DETAIL_NARROW_ROUNDINGS(__##name##2short, T, short)           \
  WARPDIFF_DETAIL_NARROW_ROUNDINGS(__##name##2ushort, T, unsigned short) \
  WARPDIFF_DETAIL_NARROW_ROUNDINGS(__##name##2int, T, int)               \
  WARPDIFF_DETAIL_NARROW_ROUNDINGS(__##name##2uint, T, unsigned)         \
  WARPDIFF_DETAIL_NARROW_ROUNDINGS(__##name##2ll, T, long long)          \
  WARPDIFF_DETAIL_NARROW_ROUNDINGS(__##name##2ull, T, unsigned long long)

// Arithmetic and maths, each on one value and on a pair.

#define WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, name, expression) \
  inline T h##name(T a) {                                       \
    const float x = warpdiff::detail::narrow::widen(a);         \
    return warpdiff::detail::narrow::round_to<T>(expression);   \
  }                                                             \
  inline Pair h2##name(Pair a) {                                \
    return Pair(h##name(a.x), h##name(a.y));                    \
  }

#define WARPDIFF_DETAIL_NARROW_BINARY(T, Pair, name, symbol)              \
  inline T name(T a, T b) {                                               \
    namespace narrow = warpdiff::detail::narrow;                          \
    return narrow::round_to<T>(narrow::widen(a) symbol narrow::widen(b)); \
  }                                                                       \
  inline Pair name##2(Pair a, Pair b) {                                   \
    return Pair(name(a.x, b.x), name(a.y, b.y));                          \
  }

#define WARPDIFF_DETAIL_NARROW_FMA(T, Pair, suffix, expression)                               \
  inline T __hfma##suffix(T a, T b, T c) {                                                    \
    namespace narrow = warpdiff::detail::narrow;                                              \
    const float x = narrow::fma_to_odd(narrow::widen(a), narrow::widen(b), narrow::widen(c)); \
    return narrow::round_to<T>(expression);                                                   \
  }                                                                                           \
  inline Pair __hfma2##suffix(Pair a, Pair b, Pair c) {                                       \
    return Pair(__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y));                \
  }

#define WARPDIFF_DETAIL_NARROW_ARITHMETIC(T, Pair)               \
  WARPDIFF_DETAIL_NARROW_BINARY(T, Pair, __hadd, +)              \
  WARPDIFF_DETAIL_NARROW_BINARY(T, Pair, __hsub, -)              \
  WARPDIFF_DETAIL_NARROW_BINARY(T, Pair, __hmul, *)              \
  WARPDIFF_DETAIL_NARROW_FMA(T, Pair, , x)                       \
  WARPDIFF_DETAIL_NARROW_FMA(T, Pair, _sat, __saturatef(x))      \
  WARPDIFF_DETAIL_NARROW_FMA(T, Pair, _relu, x <= 0 ? 0 : x)     \
  inline Pair __hcmadd(Pair a, Pair b, Pair c) {                 \
    return Pair(__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), \
                __hfma(a.y, b.x, __hfma(a.x, b.y, c.y)));        \
  }                                                              \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, trunc, truncf(x))        \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, ceil, ceilf(x))          \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, floor, floorf(x))        \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, rint, roundevenf(x))     \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, sqrt, sqrtf(x))          \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, rsqrt, rsqrtf(x))        \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, rcp, 1 / x)              \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, log, logf(x))            \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, log2, log2f(x))          \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, log10, log10f(x))        \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, exp, expf(x))            \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, exp2, exp2f(x))          \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, exp10, exp10f(x))        \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, sin, sinf(x))            \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, cos, cosf(x))            \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, tanh, tanhf(x))          \
  WARPDIFF_DETAIL_NARROW_UNARY(T, Pair, tanh_approx, __tanhf(x))

// Loads, stores, shuffles and atomics. An atomic on a pair is atomic only for each half.

#define WARPDIFF_DETAIL_PAIR_SHUFFLE(Pair, name, operation, Lane)                          \
  WARPDIFF_DETAIL_INLINE Pair name(unsigned mask, Pair value, Lane lane, int width = 32) { \
    namespace detail = warpdiff::detail;                                                   \
    return detail::narrow::shuffle_pair(detail::WarpOperation::operation, mask, value,     \
                                        static_cast<unsigned>(lane), width);               \
  }

#define WARPDIFF_DETAIL_NARROW_EXCHANGES(T, Pair)                                     \
  WARPDIFF_DETAIL_HINTED_ACCESSES(T)                                                  \
  WARPDIFF_DETAIL_HINTED_ACCESSES(Pair)                                               \
  WARPDIFF_DETAIL_SHUFFLES(WARPDIFF_DETAIL_SHUFFLE, T)                                \
  WARPDIFF_DETAIL_SHUFFLES(WARPDIFF_DETAIL_PAIR_SHUFFLE, Pair)                        \
  WARPDIFF_DETAIL_INLINE T atomicAdd(T* address, T value) {                           \
    namespace detail = warpdiff::detail;                                              \
    return detail::atomics::update<T, detail::narrow::add<T>>(address, value,         \
                                                              detail::Scope::device); \
  }                                                                                   \
  WARPDIFF_DETAIL_INLINE Pair atomicAdd(Pair* address, Pair value) {                  \
    return Pair{atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};    \
  }

// These operators replace the toolkit's, which would call the toolkit's own arithmetic.

#define WARPDIFF_DETAIL_ARITHMETIC_OPERATOR(T, symbol, function)     \
  WARPDIFF_DETAIL_INLINE T operator symbol(const T& a, const T& b) { \
    return function(a, b);                                           \
  }                                                                  \
  WARPDIFF_DETAIL_INLINE T& operator symbol##=(T& a, const T& b) {   \
    return a = function(a, b);                                       \
  }

#define WARPDIFF_DETAIL_STEP_OPERATOR(T, symbol, function, one) \
  WARPDIFF_DETAIL_INLINE T& operator symbol(T& a) {             \
    return a = function(a, one);                                \
  }                                                             \
  WARPDIFF_DETAIL_INLINE T operator symbol(T& a, int) {         \
    const T before = a;                                         \
    symbol a;                                                   \
    return before;                                              \
  }

#define WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, symbol, function)        \
  WARPDIFF_DETAIL_INLINE bool operator symbol(const T& a, const T& b) { \
    return function(a, b);                                              \
  }

/// For a pair type, pass 2 as `two` and b as `both`, which spell __hadd2, __h2div and __hbeq2.
#define WARPDIFF_DETAIL_NARROW_OPERATORS(T, two, both, one)       \
  WARPDIFF_DETAIL_ARITHMETIC_OPERATOR(T, +, __hadd##two)          \
  WARPDIFF_DETAIL_ARITHMETIC_OPERATOR(T, -, __hsub##two)          \
  WARPDIFF_DETAIL_ARITHMETIC_OPERATOR(T, *, __hmul##two)          \
  WARPDIFF_DETAIL_ARITHMETIC_OPERATOR(T, /, __h##two##div)        \
  WARPDIFF_DETAIL_STEP_OPERATOR(T, ++, __hadd##two, one)          \
  WARPDIFF_DETAIL_STEP_OPERATOR(T, --, __hsub##two, one)          \
  WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, ==, __h##both##eq##two)  \
  WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, !=, __h##both##neu##two) \
  WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, <, __h##both##lt##two)   \
  WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, <=, __h##both##le##two)  \
  WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, >, __h##both##gt##two)   \
  WARPDIFF_DETAIL_COMPARISON_OPERATOR(T, >=, __h##both##ge##two)  \
  WARPDIFF_DETAIL_INLINE T operator+(const T& a) {                \
    return a;                                                     \
  }                                                               \
  WARPDIFF_DETAIL_INLINE T operator-(const T& a) {                \
    return __hneg##two(a);                                        \
  }
