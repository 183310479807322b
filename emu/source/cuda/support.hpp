#pragma once
#pragma GCC system_header

// Helpers for all of the intrinsics in this folder.
//
// The intrinsics are instrumented together with the user's kernel. So they must have no undefined
// behaviour for any operand, and must touch memory only by typed loads and stores, which the hooks
// see. A call that can take a half must be qualified, or argument-dependent lookup could find a
// user's own to_bits or bit_cast in the global namespace.

#include <math.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

/// Attributes a function's code to the caller's source line, so that a report names that line. Do
/// not use it for arithmetic: users pass those functions by pointer, which GCC may then reject.
#define WARPDIFF_DETAIL_INLINE inline __attribute__((always_inline, artificial))

/// Defines a function template on T whose body is one expression.
#define WARPDIFF_DETAIL_OPERATION(signature, expression) \
  template <class T>                                     \
  WARPDIFF_DETAIL_INLINE T signature {                   \
    return expression;                                   \
  }

/// Stands in for a function of the C library in this source alone, and defines no symbol.
#define WARPDIFF_DETAIL_REPLACEMENT extern "C" inline __attribute__((gnu_inline))

/// Marks a function that touches no checked memory. It is neither inlined nor instrumented.
#define WARPDIFF_DETAIL_OPAQUE __attribute__((noipa, no_sanitize("thread", "undefined")))

/// Whether nvcc offers a feature of this architecture. On older ones, users define their own.
#ifdef WARPDIFF_DETAIL_CUDA_ARCH
#define WARPDIFF_DETAIL_OFFERED_FROM(architecture) (WARPDIFF_DETAIL_CUDA_ARCH >= (architecture))
#else
#define WARPDIFF_DETAIL_OFFERED_FROM(architecture) 1
#endif

namespace warpdiff::detail {

template <class To, class From>
WARPDIFF_DETAIL_INLINE constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

/// The unsigned integer of T's size.
template <class T>
using Word = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
WARPDIFF_DETAIL_INLINE constexpr Word<T> to_bits(T value) {
  return detail::bit_cast<Word<T>>(value);
}

/// Reinterprets the low bits of `bits` as a T.
template <class T>
WARPDIFF_DETAIL_INLINE constexpr T from_bits(std::uint64_t bits) {
  return detail::bit_cast<T>(static_cast<Word<T>>(bits));
}

WARPDIFF_DETAIL_INLINE constexpr std::uint64_t join_words(std::uint32_t high, std::uint32_t low) {
  return std::uint64_t{high} << 32 | low;
}

// To tell rounding from bugs, the emulator reruns kernels with the processor rounding upward and
// downward at random. Operations that the GPU computes exactly must ignore that ambient mode.
// Operations that the GPU approximates should follow it, by as much as their documented error.

/// The values are those of the MXCSR register. <fenv.h> would also set the far slower x87 unit.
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

/// The GPU's single-precision arithmetic always gives the same NaN.
WARPDIFF_DETAIL_INLINE float with_gpu_nan(float value) {
  return value != value ? from_bits<float>(0x7fffffff) : value;
}

/// The GPU's double-precision arithmetic passes a NaN operand on, as the CPU's does.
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

/// Expands DEFINE(function, mode, ...) for `name`_rn and for the three directed modes.
#define WARPDIFF_DETAIL_IN_EACH_MODE(DEFINE, name, ...)               \
  DEFINE(name##_rn, warpdiff::detail::Rounding::nearest, __VA_ARGS__) \
  WARPDIFF_DETAIL_IN_DIRECTED_MODES(DEFINE, name, __VA_ARGS__)
