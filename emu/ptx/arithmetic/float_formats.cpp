#include "emu/ptx/arithmetic/float_formats.hpp"

#include <algorithm>

namespace warpdiff::detail::emu::arithmetic {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A format of at most 32 bits. Its members are magnitudes: bit patterns without the sign.
struct Format {
  explicit Format(Type type)
      : fraction_bits(layout_of(type).fraction_bits),
        sign_position(layout_of(type).exponent_bits + fraction_bits),
        least_exponent(2 - (1 << (layout_of(type).exponent_bits - 1))),
        all_ones(low_bits(sign_position)),
        largest(all_ones) {
    if (layout_of(type).exponent_bits >= 5) {
      has_infinity = true;
      largest -= std::uint64_t{1} << fraction_bits;
    } else if (type == Type::e4m3x2) {
      --largest;
    }
  }

  int fraction_bits;
  int sign_position;
  /// The exponent of the least normal number.
  int least_exponent;
  std::uint64_t all_ones;
  /// The largest finite number. Infinity follows it if there is one, and then the NaNs.
  std::uint64_t largest;
  bool has_infinity = false;
};

/// Whether a directed rounding makes the magnitude of a number of this sign larger.
bool rounds_outward(Rounding rounding, bool is_negative) {
  return rounding == (is_negative ? Rounding::down : Rounding::up);
}

/// Drops the lowest `count` bits, which is at least 1.
std::uint64_t round_off(std::uint64_t bits, int count, Rounding rounding, bool is_negative) {
  count = std::min(count, 60);
  const std::uint64_t half = std::uint64_t{1} << (count - 1);
  if (rounding == Rounding::nearest) {
    bits += half - 1 + (bits >> count & 1);
  } else if (rounds_outward(rounding, is_negative)) {
    bits += 2 * half - 1;
  }
  return bits >> count;
}

/// The result exceeds `format.largest` on overflow.
std::uint64_t round_magnitude(double value, const Format& format, Rounding rounding) {
  const std::uint64_t bits = to_word(std::abs(value));
  const int exponent = static_cast<int>(bits >> 52) - 1023;
  const std::uint64_t significand = (bits & low_bits(52)) | std::uint64_t{bits >> 52 != 0} << 52;
  const int above_least = exponent - format.least_exponent;
  const int dropped = 52 - format.fraction_bits - std::min(above_least, 0);
  // The significand's leading bit adds one to the exponent's field, as a carry out of it does.
  return (static_cast<std::uint64_t>(std::max(above_least, 0)) << format.fraction_bits) +
         round_off(significand, dropped, rounding, std::signbit(value));
}

std::uint64_t encode_magnitude(double value, const Format& format, FloatMode mode) {
  const Rounding rounding = mode.rounding == Rounding::ambient ? ambient_rounding() : mode.rounding;
  const std::uint64_t magnitude = round_magnitude(value, format, rounding);
  if (magnitude <= format.largest) {
    // Doubling a number just below the normal ones lets it be rounded to full precision.
    const bool flushes =
        mode.ftz && round_magnitude(2 * value, format, rounding) >> format.fraction_bits < 2;
    return flushes ? 0 : magnitude;
  }
  const bool reaches_infinity = std::isinf(value) || rounding == Rounding::nearest ||

                                rounds_outward(rounding, std::signbit(value));
  return format.largest + (reaches_infinity && format.has_infinity && !mode.satfinite ? 1 : 0);
}

/// Only a conversion from a double keeps a NaN's sign and the top of its payload.
std::uint64_t encode_nan(double value, const Format& format, FloatMode mode) {
  if (mode.source != Type::f64) {
    return format.all_ones;
  }
  const std::uint64_t payload = (to_word(value) | quiet_bit) >> (52 - format.fraction_bits);
  return std::uint64_t{std::signbit(value)} << format.sign_position | (payload & format.all_ones);
}

// .ue8m0 is a bare exponent, with no sign, zero or infinity.

double decode_exponent(std::uint64_t bits) {
  return bits == 0xff ? not_a_number : power_of_two(static_cast<int>(bits) - 127);
}

std::uint64_t encode_exponent(double value, FloatMode mode) {
  if (std::isnan(value)) {
    return 0xff;
  }
  const auto exponent =
      static_cast<int>(round_off(to_word(std::abs(value)), 52, mode.rounding, false)) - 1023;
  return std::clamp(exponent + 127, 0, mode.satfinite ? 0xfe : 0xff);
}

}  // namespace

double decode(std::uint64_t word, Type type, unsigned element, bool ftz) {
  if (type == Type::f64) {
    return flush_if(ftz, from_word<double>(word));
  }
  if (type == Type::f32) {
    return flush_if(ftz, from_word<float>(word));
  }
  word >>= element * layout_of(type).bits;
  if (type == Type::ue8m0x2) {
    return decode_exponent(word & 0xff);
  }
  const Format format(type);
  const std::uint64_t magnitude = word & format.all_ones;
  const auto field = static_cast<int>(magnitude >> format.fraction_bits);
  double value = 0;
  if (magnitude > format.largest) {
    const std::uint64_t fraction = magnitude & low_bits(format.fraction_bits);
    const std::uint64_t payload = fraction << (52 - format.fraction_bits);
    value = fraction == 0 ? infinity : from_word<double>(to_word(not_a_number) | payload);
  } else if (field != 0 || !ftz) {
    const int above_least = std::max(field - 1, 0);
    const int significand = static_cast<int>(magnitude) - (above_least << format.fraction_bits);
    value = significand * power_of_two(format.least_exponent + above_least - format.fraction_bits);
  }
  return (word >> format.sign_position & 1) != 0 ? -value : value;
}

std::uint64_t encode(double value, FloatMode mode) {
  if (mode.sat) {
    value = saturate(value);
  } else if (mode.relu && value <= 0) {
    value = 0;
  }
  if (mode.type == Type::f64) {
    return to_word(value);
  }
  if (mode.type == Type::ue8m0x2) {
    return encode_exponent(value, mode);
  }
  const Format format(mode.type);
  const std::uint64_t sign = std::uint64_t{std::signbit(value)} << format.sign_position;
  const std::uint64_t bits = std::isnan(value) ? encode_nan(value, format, mode)
                                               : sign | encode_magnitude(value, format, mode);
  return mode.type == Type::tf32 ? bits << 13 : bits;
}

double fma_to_odd(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double lost = std::abs(product) > std::abs(c) ? c - (sum - product) : product - (sum - c);
  const std::uint64_t bits = to_word(sum);
  if (!std::isfinite(sum) || lost == 0 || bits % 2 != 0) {
    return sum;
  }
  return from_word<double>((lost < 0) == (sum < 0) ? bits + 1 : bits - 1);
}

}  // namespace warpdiff::detail::emu::arithmetic
