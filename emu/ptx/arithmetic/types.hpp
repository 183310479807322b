#pragma once

// The types that PTX instructions name.

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "emu/ptx/arithmetic/arithmetic.hpp"

namespace warpdiff::detail::emu::arithmetic {

using Int128 = __int128;

/// Untyped bits, such as .b32, count as the unsigned integer of their width.
enum class Type : std::uint8_t {
  // clang-format off
  none, pred,
  u2, u4, u8, u16, u32, u64, u16x2,
  s2, s4, s8, s16, s32, s64, s16x2,
  f16, bf16, tf32, f32, f64, f16x2, bf16x2, f32x2,
  e4m3x2, e5m2x2, e2m3x2, e3m2x2, e2m1x2, ue8m0x2,
  // clang-format on
};

struct TypeLayout {
  std::string_view name;
  ValueType::Class of;
  /// The width of one element.
  std::uint8_t bits;
  std::uint8_t elements = 1;
  std::uint8_t exponent_bits = 0;
  std::uint8_t fraction_bits = 0;
};

const TypeLayout& layout_of(Type type);
/// Type::none if the modifier is not a type.
Type type_named(std::string_view modifier);
ValueType value_type(Type type);

inline bool is_float(Type type) {
  return type >= Type::f16;
}

inline bool is_signed(Type type) {
  return type >= Type::s2 && type <= Type::s16x2;
}

/// .f16, .bf16, or a pair of either.
inline bool is_half(Type type) {
  return type == Type::f16 || type == Type::bf16 || type == Type::f16x2 || type == Type::bf16x2;
}

/// The lowest `count` bits set, for any count.
constexpr std::uint64_t low_bits(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

/// The number that the lowest `width` bits stand for. `width` is from 1 to 64.
constexpr Int128 integer_of(std::uint64_t bits, unsigned width, bool has_sign) {
  const Int128 value = bits & low_bits(width);
  return has_sign && (value >> (width - 1)) != 0 ? value - (Int128{1} << width) : value;
}

/// The nearest number that an integer of this width can hold.
constexpr Int128 clamp_to(Int128 value, unsigned width, bool has_sign) {
  const Int128 greatest = low_bits(has_sign ? width - 1 : width);
  const Int128 least = has_sign ? -greatest - 1 : 0;
  if (value < least) {
    return least;
  }
  return value > greatest ? greatest : value;
}

/// Calls `make` with a zero of the C++ type, for an integer type of 16 to 64 bits.
template <class Make>
Computation for_integer(Type type, Make make) {
  switch (type) {
    case Type::u16:
      return make(std::uint16_t{});
    case Type::s16:
      return make(std::int16_t{});
    case Type::u32:
      return make(std::uint32_t{});
    case Type::s32:
      return make(std::int32_t{});
    case Type::u64:
      return make(std::uint64_t{});
    case Type::s64:
      return make(std::int64_t{});
    default:
      return {};
  }
}

/// Calls `make` with a zero of the unsigned type that a register of this type holds.
template <class Make>
Computation for_register(Type type, Make make) {
  if (type == Type::none) {
    return {};
  }
  return value_type(type).is_wide() ? make(std::uint64_t{}) : make(std::uint32_t{});
}

}  // namespace warpdiff::detail::emu::arithmetic
