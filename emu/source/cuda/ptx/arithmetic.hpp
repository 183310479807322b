#pragma once
#pragma GCC system_header

// PTX's arithmetic and logic.

#include "../atomics.hpp"
#include "../fast_math.hpp"
#include "../math_library.hpp"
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

/// The place of the highest bit that is not a copy of the sign, or -1.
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

// Conversions between integers. F's type is the source's.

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

}  // namespace warpdiff::detail::instructions
