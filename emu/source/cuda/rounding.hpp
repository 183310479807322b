#pragma once
#pragma GCC system_header

// Arithmetic in a stated rounding mode.
//
// To tell rounding from bugs, the emulator reruns kernels with the processor rounding upward and
// downward at random. What the GPU computes exactly must not follow that ambient mode; what it only
// approximates should, by as much as it may be off.

#include <math.h>

#include <limits>

#include "support.hpp"

namespace warpdiff::detail {

/// As the MXCSR register holds them. <fenv.h> would go through the far slower x87 unit as well.
enum class Rounding : unsigned { nearest = 0, down = 0x2000, up = 0x4000, zero = 0x6000 };

inline constexpr unsigned rounding_field = 0x6000;

WARPDIFF_DETAIL_INLINE Rounding ambient_rounding() {
  return static_cast<Rounding>(__builtin_ia32_stmxcsr() & rounding_field);
}

WARPDIFF_DETAIL_INLINE void set_ambient_rounding(Rounding mode) {
  __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~rounding_field) |
                         static_cast<unsigned>(mode));
}

/// Hides an operation from the optimiser, which would fold it, fuse it with its neighbours or move
/// it across a change of mode.
template <auto Operation, class... Operands>
WARPDIFF_DETAIL_OPAQUE auto evaluate_opaquely(Operands... operands) {
  return Operation(operands...);
}

template <auto Operation, class... Operands>
WARPDIFF_DETAIL_INLINE auto evaluate(Rounding mode, Operands... operands) {
  const Rounding ambient = ambient_rounding();
  if (ambient == mode) {
    return evaluate_opaquely<Operation>(operands...);
  }
  set_ambient_rounding(mode);
  const auto result = evaluate_opaquely<Operation>(operands...);
  set_ambient_rounding(ambient);
  return result;
}

/// The GPU's single-precision arithmetic gives one NaN only.
WARPDIFF_DETAIL_INLINE float with_gpu_nan(float value) {
  return value != value ? from_bits<float>(0x7fffffff) : value;
}

/// Its double-precision arithmetic passes a NaN operand on, as the CPU's does.
WARPDIFF_DETAIL_INLINE double with_gpu_nan(double value) {
  return value;
}

WARPDIFF_DETAIL_INLINE double round_to_integral(double value, Rounding mode) {
  switch (mode) {
    case Rounding::down:
      return __builtin_floor(value);
    case Rounding::up:
      return __builtin_ceil(value);
    case Rounding::zero:
      return __builtin_trunc(value);
    default:
      return ::roundeven(value);
  }
}

/// Converts as the GPU does. Values out of range saturate. NaN gives 0, or just the top bit where
/// either type has 64 bits.
template <class Integer, class Real>
WARPDIFF_DETAIL_INLINE Integer to_integer(Real value, Rounding mode) {
  using Limits = std::numeric_limits<Integer>;
  constexpr double least = static_cast<double>(Limits::min());
  constexpr double past_greatest = 2 * static_cast<double>(Limits::max() / 2 + 1);
  constexpr std::uint64_t top_bit = std::uint64_t{1} << (8 * sizeof(Integer) - 1);

  if (value != value) {
    return from_bits<Integer>(sizeof(Real) == 8 || sizeof(Integer) == 8 ? top_bit : 0);
  }
  const double integral = round_to_integral(value, mode);
  if (integral <= least) {
    return Limits::min();
  }
  return integral >= past_greatest ? Limits::max() : static_cast<Integer>(integral);
}

}  // namespace warpdiff::detail

/// Expands DEFINE(function, mode, ...) for `name`_rz, `name`_ru and `name`_rd.
#define WARPDIFF_DETAIL_IN_DIRECTED_MODES(DEFINE, name, ...)       \
  DEFINE(name##_rz, warpdiff::detail::Rounding::zero, __VA_ARGS__) \
  DEFINE(name##_ru, warpdiff::detail::Rounding::up, __VA_ARGS__)   \
  DEFINE(name##_rd, warpdiff::detail::Rounding::down, __VA_ARGS__)

/// The same, and for `name`_rn.
#define WARPDIFF_DETAIL_IN_EACH_MODE(DEFINE, name, ...)               \
  DEFINE(name##_rn, warpdiff::detail::Rounding::nearest, __VA_ARGS__) \
  WARPDIFF_DETAIL_IN_DIRECTED_MODES(DEFINE, name, __VA_ARGS__)
