#pragma once
#pragma GCC system_header

// Intrinsics on two halfwords or four bytes packed in a word, and the fused minima and maxima
// (DPX) that come in packed and whole-word forms.

#include <limits>

#include "exact_arithmetic.hpp"
#include "integers.hpp"
#include "support.hpp"

namespace warpdiff::detail::simd {

/// Truncates `value` to a Lane, and shifts it to position `index` in a word.
template <class Lane>
inline unsigned place(int value, unsigned index) {
  return unsigned{static_cast<Word<Lane>>(value)} << (8 * sizeof(Lane) * index);
}

template <class Lane>
inline int saturate(int value) {
  using Limits = std::numeric_limits<Lane>;
  return greater<int>(Limits::min(), lesser<int>(value, Limits::max()));
}

/// The sum of a word's lanes, taken as unsigned.
template <class Lane>
inline unsigned sum_lanes(unsigned word) {
  return dot_product<Lane, unsigned char>(word, 0x01010101, 0, 0U);
}

}  // namespace warpdiff::detail::simd

/// Defines a function that evaluates `expression` for each pair of lanes, which it calls a and b.
#define WARPDIFF_DETAIL_LANEWISE(name, LaneType, expression) \
  inline unsigned name(unsigned first, unsigned second) {    \
    using namespace warpdiff::detail;                        \
    using Lane = LaneType;                                   \
    unsigned result = 0;                                     \
    for (unsigned i = 0; i < 4 / sizeof(Lane); ++i) {        \
      const int a = packed_lane<Lane>(first, i);             \
      const int b = packed_lane<Lane>(second, i);            \
      result |= simd::place<Lane>(expression, i);            \
    }                                                        \
    return result;                                           \
  }

#define WARPDIFF_DETAIL_SIGNED(name, expression)       \
  WARPDIFF_DETAIL_LANEWISE(name##2, short, expression) \
  WARPDIFF_DETAIL_LANEWISE(name##4, signed char, expression)

#define WARPDIFF_DETAIL_UNSIGNED(name, expression)              \
  WARPDIFF_DETAIL_LANEWISE(name##2, unsigned short, expression) \
  WARPDIFF_DETAIL_LANEWISE(name##4, unsigned char, expression)

#define WARPDIFF_DETAIL_EITHER_SIGN(name, expression) \
  WARPDIFF_DETAIL_SIGNED(name##s, expression)         \
  WARPDIFF_DETAIL_UNSIGNED(name##u, expression)

WARPDIFF_DETAIL_UNSIGNED(__vadd, a + b)
WARPDIFF_DETAIL_UNSIGNED(__vsub, a - b)
WARPDIFF_DETAIL_SIGNED(__vaddss, simd::saturate<Lane>(a + b))
WARPDIFF_DETAIL_SIGNED(__vsubss, simd::saturate<Lane>(a - b))
WARPDIFF_DETAIL_UNSIGNED(__vaddus, simd::saturate<Lane>(a + b))
WARPDIFF_DETAIL_UNSIGNED(__vsubus, simd::saturate<Lane>(a - b))
WARPDIFF_DETAIL_UNSIGNED(__vhaddu, (a + b) / 2)
WARPDIFF_DETAIL_EITHER_SIGN(__vavg, (a + b + (a + b < 0 ? -1 : 1)) / 2)
WARPDIFF_DETAIL_EITHER_SIGN(__vabsdiff, a > b ? a - b : b - a)
WARPDIFF_DETAIL_EITHER_SIGN(__vmin, lesser(a, b))
WARPDIFF_DETAIL_EITHER_SIGN(__vmax, greater(a, b))

/// Where a comparison holds, __vcmp fills the lane with ones and __vset makes it 1.
#define WARPDIFF_DETAIL_COMPARISON(DEFINE, suffix, comparison) \
  DEFINE(__vcmp##suffix, (comparison) ? -1 : 0)                \
  DEFINE(__vset##suffix, (comparison) ? 1 : 0)

WARPDIFF_DETAIL_COMPARISON(WARPDIFF_DETAIL_UNSIGNED, eq, a == b)
WARPDIFF_DETAIL_COMPARISON(WARPDIFF_DETAIL_UNSIGNED, ne, a != b)
WARPDIFF_DETAIL_COMPARISON(WARPDIFF_DETAIL_EITHER_SIGN, lt, a < b)
WARPDIFF_DETAIL_COMPARISON(WARPDIFF_DETAIL_EITHER_SIGN, le, a <= b)
WARPDIFF_DETAIL_COMPARISON(WARPDIFF_DETAIL_EITHER_SIGN, gt, a > b)
WARPDIFF_DETAIL_COMPARISON(WARPDIFF_DETAIL_EITHER_SIGN, ge, a >= b)

#define WARPDIFF_DETAIL_DERIVED_LANEWISE(lanes, Lane)                         \
  inline unsigned __vneg##lanes(unsigned a) {                                 \
    return __vsub##lanes(0, a);                                               \
  }                                                                           \
  inline unsigned __vnegss##lanes(unsigned a) {                               \
    return __vsubss##lanes(0, a);                                             \
  }                                                                           \
  inline unsigned __vabs##lanes(unsigned a) {                                 \
    return __vabsdiffs##lanes(a, 0);                                          \
  }                                                                           \
  inline unsigned __vabsss##lanes(unsigned a) {                               \
    return __vmaxs##lanes(a, __vnegss##lanes(a));                             \
  }                                                                           \
  inline unsigned __vsads##lanes(unsigned a, unsigned b) {                    \
    return warpdiff::detail::simd::sum_lanes<Lane>(__vabsdiffs##lanes(a, b)); \
  }                                                                           \
  inline unsigned __vsadu##lanes(unsigned a, unsigned b) {                    \
    return warpdiff::detail::simd::sum_lanes<Lane>(__vabsdiffu##lanes(a, b)); \
  }

WARPDIFF_DETAIL_DERIVED_LANEWISE(2, unsigned short)
WARPDIFF_DETAIL_DERIVED_LANEWISE(4, unsigned char)

// The DPX intrinsics. `extreme` is min or max, and `pick` computes it for the type `suffix` names.

#define WARPDIFF_DETAIL_DPX_WORD(extreme, suffix, T)                                        \
  inline T __vi##extreme##3_##suffix(T a, T b, T c) {                                       \
    return extreme(extreme(a, b), c);                                                       \
  }                                                                                         \
  inline T __viadd##extreme##_##suffix(T a, T b, T c) {                                     \
    return extreme(static_cast<T>(static_cast<unsigned>(a) + static_cast<unsigned>(b)), c); \
  }                                                                                         \
  inline T __vib##extreme##_##suffix(T a, T b, bool* is_first) {                            \
    *is_first = extreme(a, b) == a;                                                         \
    return extreme(a, b);                                                                   \
  }

#define WARPDIFF_DETAIL_DPX_PACKED(extreme, suffix, pick)                                \
  inline unsigned __vi##extreme##3_##suffix(unsigned a, unsigned b, unsigned c) {        \
    return pick(pick(a, b), c);                                                          \
  }                                                                                      \
  inline unsigned __viadd##extreme##_##suffix(unsigned a, unsigned b, unsigned c) {      \
    return pick(__vadd2(a, b), c);                                                       \
  }                                                                                      \
  inline unsigned __vib##extreme##_##suffix(unsigned a, unsigned b, bool* high_is_first, \
                                            bool* low_is_first) {                        \
    const unsigned result = pick(a, b);                                                  \
    *high_is_first = result >> 16 == a >> 16;                                            \
    *low_is_first = (result & 0xffff) == (a & 0xffff);                                   \
    return result;                                                                       \
  }

#define WARPDIFF_DETAIL_DPX_RELU(extreme, suffix, T, pick, signed_max) \
  inline T __vi##extreme##_##suffix##_relu(T a, T b) {                 \
    return signed_max(pick(a, b), 0);                                  \
  }                                                                    \
  inline T __vi##extreme##3_##suffix##_relu(T a, T b, T c) {           \
    return signed_max(__vi##extreme##3_##suffix(a, b, c), 0);          \
  }                                                                    \
  inline T __viadd##extreme##_##suffix##_relu(T a, T b, T c) {         \
    return signed_max(__viadd##extreme##_##suffix(a, b, c), 0);        \
  }

#define WARPDIFF_DETAIL_DPX(extreme)                           \
  WARPDIFF_DETAIL_DPX_WORD(extreme, s32, int)                  \
  WARPDIFF_DETAIL_DPX_WORD(extreme, u32, unsigned)             \
  WARPDIFF_DETAIL_DPX_PACKED(extreme, s16x2, __v##extreme##s2) \
  WARPDIFF_DETAIL_DPX_PACKED(extreme, u16x2, __v##extreme##u2) \
  WARPDIFF_DETAIL_DPX_RELU(extreme, s32, int, extreme, max)    \
  WARPDIFF_DETAIL_DPX_RELU(extreme, s16x2, unsigned, __v##extreme##s2, __vmaxs2)

WARPDIFF_DETAIL_DPX(min)
WARPDIFF_DETAIL_DPX(max)
