// cvt. The forms that C++ casts compile to are vectorised, and the rest go through a double.

#include <algorithm>

#include "emu/ptx/arithmetic/float_formats.hpp"
#include "emu/ptx/arithmetic/form.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace conversions {
namespace {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

// Between integers.

/// Keeps the bits of `mask`, and extends them by the one that is set in `sign`.
template <class T>
T extend(T bits, T mask, T sign) {
  return ((bits & mask) ^ sign) - sign;
}

/// Widths of at most 32 bits, as counts of the bits above them.
struct ResizeMode {
  std::uint8_t above_source;
  std::uint8_t above_result;
  std::uint8_t source_sign;
  std::uint8_t result_sign;
};

template <class To, class From>
To resize(ResizeMode mode, From a) {
  const auto cut = [](uint32_t bits, uint32_t above, uint32_t sign) {
    return extend(bits, ~0U >> above, sign << (31 - above));
  };
  const uint32_t source = cut(a, mode.above_source, mode.source_sign);
  if constexpr (sizeof(To) == 4) {
    return cut(source, mode.above_result, mode.result_sign);
  } else if constexpr (sizeof(From) == 4) {
    return extend<uint64_t>(source, ~0U, uint64_t{mode.source_sign} << 31);
  } else {
    return a;
  }
}

Int128 read_integer(uint64_t word, Type type) {
  return integer_of(word, layout_of(type).bits, is_signed(type));
}

Int128 clamp_to_type(Int128 value, Type type) {
  return clamp_to(value, layout_of(type).bits, is_signed(type));
}

/// Shifts `rest` left, and puts a and b, clamped, below it.
template <class... Rest>
uint32_t pack_clamped(FloatMode mode, int32_t a, int32_t b, Rest... rest) {
  const unsigned width = layout_of(mode.type).bits;
  uint64_t result = (0 + ... + rest);
  for (const int32_t value : {a, b}) {
    result = result << width | (clamp_to_type(value, mode.type) & low_bits(width));
  }
  return result;
}

// With floats. The lane loop has made the processor round as the mode says.

/// NaN gives 0, or just the top bit where either type has 64 bits.
constexpr Int128 integer_for_nan(unsigned source_width, unsigned width, bool has_sign) {
  const bool is_top_bit = source_width == 64 || width == 64;
  return is_top_bit ? integer_of(uint64_t{1} << (width - 1), width, has_sign) : 0;
}

template <class To, class From>
To float_to_integer(FloatMode mode, From a) {
  using Limits = std::numeric_limits<To>;
  constexpr auto least = static_cast<From>(Limits::min());
  constexpr From past_greatest = 2 * static_cast<From>(To{1} << (Limits::digits - 1));
  constexpr To for_nan = integer_for_nan(8 * sizeof a, 8 * sizeof(To), Limits::is_signed);
  const From whole = std::nearbyint(flush_if(mode.ftz, a));
  const From at_least = whole > least ? whole : least;
  const auto in_range = static_cast<To>(at_least < past_greatest ? at_least : 0);
  const To clamped = whole >= past_greatest ? Limits::max() : in_range;
  return std::isnan(a) ? for_nan : clamped;
}

template <class To, class From>
To to_float(FloatMode /*mode*/, From a) {
  return static_cast<To>(a);
}

/// The GPU flushes with an instruction of its own, which also replaces a NaN.
double flush_to_double(float a) {
  return with_gpu_nan(flush_if(true, a));
}

/// Rounds a tie away from zero. The GPU does this with integer instructions, blind to NaNs.
uint32_t round_to_tf32(FloatMode mode, float a) {
  constexpr uint32_t last_place = 1U << 13;
  const uint32_t bits = (to_word(a) + (std::isfinite(a) ? last_place / 2 : 0)) & ~(last_place - 1);
  return mode.satfinite && !std::isfinite(from_word<float>(bits)) ? bits - last_place : bits;
}

float round_float(FloatMode mode, float a) {
  return with_gpu_nan(std::nearbyint(flush_if(mode.ftz, a)));
}

float saturate_float(FloatMode mode, float a) {
  return saturate(flush_if(mode.ftz, a));
}

/// An integer that a double cannot hold gets an odd last bit, so that it is rounded only once.
double to_odd_double(Int128 value) {
  auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  if (magnitude >> 53 != 0 && magnitude % 2048 != 0) {
    magnitude = (magnitude & ~uint64_t{2047}) | 2048;
  }
  return value < 0 ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

// In a conversion, .ftz applies only to single precision, and not on the way to .f16.

uint64_t write_float(double value, FloatMode mode) {
  mode.ftz = mode.ftz && mode.type == Type::f32;
  return encode(value, mode);
}

double read_float(uint64_t word, FloatMode mode, unsigned element) {
  const bool flushes = mode.ftz && mode.source == Type::f32 && mode.type != Type::f16;
  const double value = decode(word, mode.source, element, flushes);
  return mode.integral ? std::nearbyint(value) : value;
}

uint64_t convert_element(FloatMode mode, uint64_t word, unsigned element) {
  if (!is_float(mode.source)) {
    const Int128 value = read_integer(word, mode.source);
    return is_float(mode.type) ? write_float(to_odd_double(value), mode)
                               : static_cast<uint64_t>(clamp_to_type(value, mode.type));
  }
  const double value = read_float(word, mode, element);
  if (is_float(mode.type)) {
    return write_float(value, mode);
  }
  if (std::isnan(value)) {
    return integer_for_nan(layout_of(mode.source).bits, layout_of(mode.type).bits,
                           is_signed(mode.type));
  }
  return clamp_to_type(static_cast<Int128>(std::clamp(value, -0x1p65, 0x1p65)), mode.type);
}

template <class To, class From>
To convert(FloatMode mode, From a) {
  const TypeLayout& layout = layout_of(mode.type);
  const uint64_t upper = layout.elements == 2 ? convert_element(mode, a, 1) << layout.bits : 0;
  return upper | convert_element(mode, a, 0);
}

uint32_t convert_two(FloatMode mode, uint32_t upper, uint32_t lower) {
  return convert_element(mode, upper, 0) << layout_of(mode.type).bits |
         convert_element(mode, lower, 0);
}

uint32_t widen_bfloat(uint32_t a) {
  return a << 16;
}

template <class Make>
Computation for_registers(FloatMode mode, Make make) {
  return for_register(mode.type, [&]<class To>(To to) {
    return for_register(mode.source, [&]<class From>(From from) { return make(to, from); });
  });
}

Computation find_resize(FloatMode mode) {
  const auto above = [](Type type) {
    return static_cast<std::uint8_t>(std::max(32 - layout_of(type).bits, 0));
  };
  const ResizeMode widths{above(mode.source), above(mode.type), is_signed(mode.source),
                          is_signed(mode.type)};
  Computation found = for_registers(
      mode, [&]<class To, class From>(To, From) { return vectorised<resize<To, From>>(widths); });
  found.moves_bits = true;
  return found;
}

/// The conversions between `Real` and an integer of 32 or 64 bits.
template <class Real>
Computation find_with_integer(FloatMode mode) {
  const bool gives_float = is_float(mode.type);
  return for_integer(gives_float ? mode.source : mode.type, [&]<class T>(T) {
    if constexpr (sizeof(T) >= 4) {
      return gives_float ? vectorised<to_float<Real, T>>(mode)
                         : vectorised<float_to_integer<T, Real>>(mode);
    }
    return Computation{};
  });
}

Computation find_vectorised(FloatMode mode) {
  const auto is = [&](Type to, Type from) { return mode.type == to && mode.source == from; };
  if (is(Type::f32, Type::f32) && mode.sat != mode.integral) {
    return mode.sat ? vectorised<saturate_float>(mode) : vectorised<round_float>(mode);
  }
  if (mode.sat || mode.relu || mode.satfinite) {
    return {};
  }
  if (is(Type::f32, Type::f64)) {
    return vectorised<to_float<float, double>>(mode);
  }
  if (is(Type::f64, Type::f32)) {
    return mode.ftz ? vectorised<flush_to_double>() : vectorised<to_float<double, float>>(mode);
  }
  if (is(Type::f32, Type::f32) && !mode.ftz) {
    return find_resize({.type = Type::u32, .source = Type::u32});
  }
  if (is(Type::f32, Type::bf16) && !mode.ftz) {
    return vectorised<widen_bfloat>();
  }
  const Type real = is_float(mode.type) ? mode.type : mode.source;
  if (real == Type::f32) {
    return find_with_integer<float>(mode);
  }
  mode.ftz = false;
  return real == Type::f64 ? find_with_integer<double>(mode) : Computation{};
}

FloatMode take_mode(Form& form) {
  FloatMode mode{.type = form.take_type(),
                 .source = form.take_type(),
                 .rounding = form.take_rounding().value_or(Rounding::nearest),
                 .ftz = form.take(".ftz"),
                 .sat = form.take(".sat"),
                 .relu = form.take(".relu"),
                 .satfinite = form.take(".satfinite")};
  if (const std::optional position = form.take_one_of({".rni", ".rmi", ".rpi", ".rzi"})) {
    mode.rounding = static_cast<Rounding>(*position);
    mode.integral = true;
  }
  return mode;
}

Computation find_by_mode(Form& form, FloatMode mode) {
  if (mode.type == Type::tf32 && form.take(".rna")) {
    return lane_by_lane<round_to_tf32>(mode);
  }
  if (form.source_count() == 2) {
    const bool fits = mode.source == Type::f32 && layout_of(mode.type).elements == 2;
    return fits && mode.type != Type::f32x2 ? lane_by_lane<convert_two>(mode) : Computation{};
  }
  if (!is_float(mode.type) && !is_float(mode.source) && !mode.sat) {
    return find_resize(mode);
  }
  if (Computation found = find_vectorised(mode); found.function != nullptr) {
    return found;
  }
  return for_registers(
      mode, [&]<class To, class From>(To, From) { return lane_by_lane<convert<To, From>>(mode); });
}

}  // namespace
}  // namespace conversions

Computation find_conversion(Form& form) {
  using namespace conversions;
  if (!form.is("cvt")) {
    return {};
  }
  const FloatMode mode = take_mode(form);
  if (!form.take(".pack")) {
    return retyped(find_by_mode(form, mode), mode.type, mode.source);
  }
  if (layout_of(mode.type).bits > 16) {
    return {};
  }
  return form.take_type() == Type::none ? lane_by_lane<pack_clamped<>>(mode)
                                        : lane_by_lane<pack_clamped<uint32_t>>(mode);
}

}  // namespace warpdiff::detail::emu::arithmetic
