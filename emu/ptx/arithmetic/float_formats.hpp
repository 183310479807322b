#pragma once

// Reads and writes every floating-point format. A double holds each of their values exactly.

#include <cmath>
#include <cstdint>
#include <limits>

#include "emu/ptx/arithmetic/lanes.hpp"

namespace warpdiff::detail::emu::arithmetic {

/// The bit that makes a double's NaN quiet.
inline constexpr std::uint64_t quiet_bit = std::uint64_t{1} << 51;

/// The modifiers of a floating-point instruction.
struct FloatMode {
  Type type = Type::none;
  /// For cvt, and for arithmetic in mixed precision.
  Type source = Type::none;
  Rounding rounding = Rounding::ambient;
  /// Subnormal operands and results become zero.
  bool ftz : 1 = false;
  /// The result is clamped to [0, 1].
  bool sat : 1 = false;
  /// A negative result becomes zero.
  bool relu : 1 = false;
  /// An infinite result becomes the largest finite one.
  bool satfinite : 1 = false;
  /// For cvt: the value is rounded to a whole number.
  bool integral : 1 = false;
  /// For min and max: .NaN, .abs and .xorsign.
  bool keeps_nan : 1 = false;
  bool absolute : 1 = false;
  bool xorsign : 1 = false;
};

inline double power_of_two(int exponent) {
  return from_word<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

/// The value of one element of a word.
double decode(std::uint64_t word, Type type, unsigned element = 0, bool ftz = false);

/// The bits of one element of `mode.type`, after the mode's clamps and rounding. A NaN usually
/// becomes the GPU's own, in which every bit but the sign is set.
std::uint64_t encode(double value, FloatMode mode);

/// Computes a * b + c for narrow floats, and rounds an inexact result to the neighbour whose last
/// bit is odd. Rounding that again to a narrow type is the same as rounding only once.
double fma_to_odd(double a, double b, double c);

template <class T>
T flush_if(bool ftz, T value) {
  // A branch on `ftz` would keep the lane loop from being vectorised.
  const T limit = from_word<T>(to_word(std::numeric_limits<T>::min()) * Word<T>{ftz});
  return std::abs(value) < limit ? std::copysign(T{0}, value) : value;
}

/// Clamps to [+0, 1]. NaN gives +0.
template <class T>
T saturate(T value) {
  const T positive = value > 0 ? value : 0;
  return positive < 1 ? positive : 1;
}

inline float with_gpu_nan(float value) {
  return std::isnan(value) ? from_word<float>(0x7fffffff) : value;
}

/// Applies an operation on doubles to each element of words of at most 32 bits.
template <auto Operation, class Mode, class... Words>
std::uint32_t on_elements(Mode mode, Words... words) {
  const TypeLayout& layout = layout_of(mode.type);
  std::uint32_t result = 0;
  for (unsigned element = 0; element < layout.elements; ++element) {
    const double value = Operation(mode, decode(words, mode.type, element, mode.ftz)...);
    result |= encode(value, mode) << element * layout.bits;
  }
  return result;
}

/// The lesser or greater of two numbers, as min and max choose. -0 is less than +0, and a number
/// wins over a NaN.
template <bool IsMax, class T>
T extreme(T a, T b) {
  const T of_equals = from_word<T>(IsMax ? to_word(a) & to_word(b) : to_word(a) | to_word(b));
  const T of_unequal = (IsMax ? a > b : a < b) ? a : b;
  const T of_numbers = a == b ? of_equals : of_unequal;
  return std::isnan(b) ? a : of_numbers;
}

}  // namespace warpdiff::detail::emu::arithmetic
