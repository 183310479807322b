#pragma once
#pragma GCC system_header

// PTX's arithmetic and logic.

#include "../atomics.hpp"
#include "../fast_math.hpp"
#include "../math_library.hpp"
#include "../synchronisation.hpp"
#include "registers.hpp"

namespace warpdiff::detail::instructions {

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_add(Register& d, Register a, Register b) {
  d = to_register(atomics::add(typed<F>(a), typed<F>(b)));
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mad_wide(Register& d, Register a, Register b, Register c) {
  d = to_register(typed<F>(a)) * to_register(typed<F>(b)) + c;
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mul_wide(Register& d, Register a, Register b) {
  ptx_mad_wide<F>(d, a, b, 0);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_and(Register& d, Register a, Register b) {
  d = a & b;
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_not(Register& d, Register a) {
  d = ~a;
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_shl(Register& d, Register a, std::uint32_t count) {
  d = count >= F::bits ? 0 : a << count;
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_shr(Register& d, Register a, std::uint32_t count) {
  const auto value = typed<F>(a);
  d = count >= F::bits ? -Register{value < 0} : to_register(value >> count);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_bmsk_clamp(Register& d, std::uint32_t first, std::uint32_t count) {
  d = first >= 32 ? 0 : (count >= 32 ? ~Register{0} : (Register{1} << count) - 1) << first;
}

/// The position of the highest bit that differs from the sign bit, or -1 if there is none.
template <class F>
WARPDIFF_DETAIL_INLINE void ptx_bfind(Register& d, Register a) {
  const auto value = typed<F>(a);
  const Register bits = to_register(value < 0 ? ~value : value);
  d = to_register(bits == 0 ? -1 : 63 - __builtin_clzll(bits));
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_bfind_shiftamt(Register& d, Register a) {
  ptx_bfind<F>(d, a);
  d = d < F::bits ? F::bits - 1 - d : d;
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_setp_ne(Register& p, Register a, Register b) {
  p = typed<F>(a) < typed<F>(b) || typed<F>(a) > typed<F>(b);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_selp(Register& d, Register a, Register b, Register p) {
  d = p != 0 ? a : b;
}

// Conversions between integers. F::Type is the type of the source operand.

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cvt_u8(Register& d, Register a) {
  d = static_cast<std::uint8_t>(typed<F>(a));
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cvt_u16(Register& d, Register a) {
  d = static_cast<std::uint16_t>(typed<F>(a));
}

#define WARPDIFF_DETAIL_APPROXIMATION(name, expression)                          \
  template <class F>                                                             \
  WARPDIFF_DETAIL_INLINE void ptx_##name##_approx_ftz(Register& d, Register a) { \
    if constexpr (!std::is_same_v<typename F::Type, float>) {                    \
      reach_unsupported("inline PTX");                                           \
    }                                                                            \
    const float x = atomics::flush_subnormal(from_bits<float>(a));               \
    d = to_register(atomics::flush_subnormal(expression));                       \
  }

WARPDIFF_DETAIL_APPROXIMATION(rsqrt, rsqrtf(x))
WARPDIFF_DETAIL_APPROXIMATION(ex2, exp2f(x))
WARPDIFF_DETAIL_APPROXIMATION(lg2, __log2f(x))
WARPDIFF_DETAIL_APPROXIMATION(rcp, __fdividef(1, x))

// PTX's instructions for the lanes of a warp.

/// Reads the lane `distance` above or below this lane. The low bits of `control` are the last lane
/// that may be read in that direction, and its bits from 8 up are the mask of a lane's segment.
template <int Direction>
WARPDIFF_DETAIL_INLINE void shuffle_within(Register& d, Register& in_range, Register a,
                                           Register distance, Register control, unsigned mask) {
  const auto own = static_cast<int>(ptx_register_laneid());
  const auto segment = static_cast<int>(control >> 8 & 31);
  const int limit = (own & segment) | (static_cast<int>(control & 31) & ~segment);
  const int source = own + Direction * static_cast<int>(distance & 31);
  in_range = Direction * source <= Direction * limit;
  d = warp_collective(WarpOperation::shuffle_index, mask, static_cast<std::uint32_t>(a),
                      in_range != 0 ? source : own, 32);
}

#define WARPDIFF_DETAIL_PTX_SHUFFLE(name, direction)                                             \
  template <class F>                                                                             \
  WARPDIFF_DETAIL_INLINE void name(Register& d, Register& p, Register a, Register b, Register c, \
                                   unsigned mask) {                                              \
    shuffle_within<direction>(d, p, a, b, c, mask);                                              \
  }                                                                                              \
  template <class F>                                                                             \
  WARPDIFF_DETAIL_INLINE void name(Register& d, Register a, Register b, Register c,              \
                                   unsigned mask) {                                              \
    Register p = 0;                                                                              \
    shuffle_within<direction>(d, p, a, b, c, mask);                                              \
  }

WARPDIFF_DETAIL_PTX_SHUFFLE(ptx_shfl_sync_up, -1)
WARPDIFF_DETAIL_PTX_SHUFFLE(ptx_shfl_sync_down, 1)

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_vote_ballot_sync(Register& d, Register p, unsigned mask) {
  d = __ballot_sync(mask, p != 0);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_elect_sync(Register& leader, Register& p, unsigned mask) {
  leader = __builtin_ctz(__ballot_sync(mask, 1));
  p = leader == ptx_register_laneid();
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_nanosleep(Register /*nanoseconds*/) {
  yield_thread();
}

}  // namespace warpdiff::detail::instructions
