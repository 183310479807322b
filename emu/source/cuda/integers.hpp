#pragma once
#pragma GCC system_header

// Integer intrinsics. Sums and products wrap, as on the GPU.

#include <vector_types.h>

#include "support.hpp"

namespace warpdiff::detail {

/// Extracts lane `index` from a word of packed Lanes. Lane 0 is in the lowest bits.
template <class Lane>
inline int packed_lane(unsigned word, unsigned index) {
  return from_bits<Lane>(word >> (8 * sizeof(Lane) * index));
}

/// Adds to `sum` the dot product of the Lanes in `a` and the Bytes in `b` from `first_byte` on.
template <class Lane, class Byte, class Sum>
inline Sum dot_product(unsigned a, unsigned b, unsigned first_byte, Sum sum) {
  unsigned total = to_bits(sum);
  for (unsigned i = 0; i < 4 / sizeof(Lane); ++i) {
    total += to_bits(packed_lane<Lane>(a, i) * packed_lane<Byte>(b, first_byte + i));
  }
  return from_bits<Sum>(total);
}

inline unsigned sign_extend_24(int value) {
  return ((to_bits(value) & 0xffffff) ^ 0x800000) - 0x800000;
}

}  // namespace warpdiff::detail

// Counting and finding bits.

inline int __popc(unsigned x) {
  return __builtin_popcount(x);
}

inline int __popcll(unsigned long long x) {
  return __builtin_popcountll(x);
}

inline int __clz(int x) {
  return x == 0 ? 32 : __builtin_clz(static_cast<unsigned>(x));
}

inline int __clzll(long long x) {
  return x == 0 ? 64 : __builtin_clzll(static_cast<unsigned long long>(x));
}

inline int __ffs(int x) {
  return __builtin_ffs(x);
}

inline int __ffsll(long long x) {
  return __builtin_ffsll(x);
}

/// The place of the offset-th set bit, counting from `base` up or down; all ones if there is none.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  constexpr unsigned none = 0xffffffff;
  if (offset == 0) {
    return base < 32 && (mask >> base & 1) != 0 ? base : none;
  }
  const int step = offset > 0 ? 1 : -1;
  for (unsigned place = base; place < 32; place += static_cast<unsigned>(step)) {
    if ((mask >> place & 1) != 0) {
      offset -= step;
    }
    if (offset == 0) {
      return place;
    }
  }
  return none;
}

// Moving bits.

inline unsigned __brev(unsigned x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(x);
}

inline unsigned long long __brevll(unsigned long long x) {
  return warpdiff::detail::join_words(__brev(static_cast<unsigned>(x)),
                                      __brev(static_cast<unsigned>(x >> 32)));
}

inline unsigned short __nv_bswap16(unsigned short x) {
  return __builtin_bswap16(x);
}

inline unsigned __nv_bswap32(unsigned x) {
  return __builtin_bswap32(x);
}

inline unsigned long long __nv_bswap64(unsigned long long x) {
  return __builtin_bswap64(x);
}

/// Unlike PTX's prmt, this ignores the top bit of each selector.
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const std::uint64_t bytes = warpdiff::detail::join_words(high, low);
  unsigned result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned selector = selectors >> (4 * i) & 7;
    result |= static_cast<unsigned>(bytes >> (8 * selector) & 0xff) << (8 * i);
  }
  return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>(
      warpdiff::detail::join_words(high, low) << (shift < 32 ? shift : 32) >> 32);
}

inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>(warpdiff::detail::join_words(high, low) >>
                               (shift < 32 ? shift : 32));
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}

// Multiplications that keep only a part of the operands or of the product.

inline int __mul24(int x, int y) {
  using namespace warpdiff::detail;
  return static_cast<int>(sign_extend_24(x) * sign_extend_24(y));
}

inline unsigned __umul24(unsigned x, unsigned y) {
  return (x & 0xffffff) * (y & 0xffffff);
}

inline int __mulhi(int x, int y) {
  return static_cast<int>(std::int64_t{x} * y >> 32);
}

inline unsigned __umulhi(unsigned x, unsigned y) {
  return static_cast<unsigned>(std::uint64_t{x} * y >> 32);
}

inline long long __mul64hi(long long x, long long y) {
  return static_cast<long long>(static_cast<__int128_t>(x) * y >> 64);
}

inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned long long>(static_cast<__uint128_t>(x) * y >> 64);
}

// Averages, whose sums do not overflow, and absolute differences.

inline int __hadd(int x, int y) {
  return static_cast<int>((std::int64_t{x} + y) >> 1);
}

inline int __rhadd(int x, int y) {
  return static_cast<int>((std::int64_t{x} + y + 1) >> 1);
}

inline unsigned __uhadd(unsigned x, unsigned y) {
  return static_cast<unsigned>((std::uint64_t{x} + y) >> 1);
}

inline unsigned __urhadd(unsigned x, unsigned y) {
  return static_cast<unsigned>((std::uint64_t{x} + y + 1) >> 1);
}

inline unsigned __sad(int x, int y, unsigned sum) {
  const unsigned difference = static_cast<unsigned>(x) - static_cast<unsigned>(y);
  return x > y ? sum + difference : sum - difference;
}

inline unsigned __usad(unsigned x, unsigned y, unsigned sum) {
  return sum + (x > y ? x - y : y - x);
}

// Dot products of packed lanes, each on words and on vectors.

#define WARPDIFF_DETAIL_DOT_OVERLOAD(name, first_byte, Sum, A, Lane, B, Byte) \
  inline Sum name(A a, B b, Sum sum) {                                        \
    using namespace warpdiff::detail;                                         \
    return dot_product<Lane, Byte>(to_bits(a), to_bits(b), first_byte, sum);  \
  }

#define WARPDIFF_DETAIL_DOT(name, first_byte, Lane, Vector)                                    \
  WARPDIFF_DETAIL_DOT_OVERLOAD(name, first_byte, int, int, signed Lane, int, signed char)      \
  WARPDIFF_DETAIL_DOT_OVERLOAD(name, first_byte, int, Vector, signed Lane, char4, signed char) \
  WARPDIFF_DETAIL_DOT_OVERLOAD(name, first_byte, unsigned, unsigned, unsigned Lane, unsigned,  \
                               unsigned char)                                                  \
  WARPDIFF_DETAIL_DOT_OVERLOAD(name, first_byte, unsigned, u##Vector, unsigned Lane, uchar4,   \
                               unsigned char)

WARPDIFF_DETAIL_DOT(__dp4a, 0, char, char4)
WARPDIFF_DETAIL_DOT(__dp2a_lo, 0, short, short2)
WARPDIFF_DETAIL_DOT(__dp2a_hi, 2, short, short2)
