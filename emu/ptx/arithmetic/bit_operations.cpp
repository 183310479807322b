// Logic, shifts, bit fields, byte permutations, and counts of bits.

#include <algorithm>

#include "emu/ptx/arithmetic/form.hpp"
#include "emu/ptx/arithmetic/lanes.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace bitwise {
namespace {

using std::uint32_t;
using std::uint64_t;

template <class T>
constexpr uint32_t width_of = 8 * sizeof(T);

template <class T>
T bit_and(T a, T b) {
  return a & b;
}

template <class T>
T bit_or(T a, T b) {
  return a | b;
}

template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}

template <class T>
T bit_not(T a) {
  return ~a;
}

template <class T>
T is_zero(T a) {
  return a == 0;
}

/// Bit 4a + 2b + c of the table is the result for the bits a, b and c.
uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  const auto entry = [&](int index) { return 0 - (table >> index & 1); };
  const auto by_c = [&](int index) { return (c & entry(index + 1)) | (~c & entry(index)); };
  const auto by_b = [&](int index) { return (b & by_c(index + 2)) | (~b & by_c(index)); };
  return (a & by_b(4)) | (~a & by_b(0));
}

template <auto Combine>
std::pair<uint32_t, bool> look_up_and_test(uint32_t a, uint32_t b, uint32_t c, uint32_t table,
                                           bool other) {
  const uint32_t result = look_up(a, b, c, table);
  return {result, Combine(result != 0, other)};
}

// A shift's count is widened first, since the compiler vectorises only operands of one width.

template <class T>
T shift_left(T a, uint32_t count) {
  const Word<T> wide = count;
  return wide < width_of<T> ? to_word(a) << (wide % width_of<T>) : 0;
}

template <class T>
T shift_right(T a, uint32_t count) {
  const Word<T> wide = count;
  if constexpr (std::is_signed_v<T>) {
    return a >> std::min<Word<T>>(wide, width_of<T> - 1);
  } else {
    return wide < width_of<T> ? to_word(a) >> (wide % width_of<T>) : 0;
  }
}

/// .clamp limits a count to 32, and .wrap takes it modulo 32.
template <bool Clamps>
uint32_t limited(uint32_t count) {
  return Clamps ? std::min(count, 32U) : count % 32;
}

template <bool IsLeft, bool Clamps>
uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t count) {
  const uint32_t right = IsLeft ? 32 - limited<Clamps>(count) : limited<Clamps>(count);
  return shift_right(low, right) | shift_left(high, 32 - right);
}

template <class T, bool Clamps>
T extend(T a, uint32_t width) {
  width = limited<Clamps>(width);
  return width == 0 ? 0 : integer_of(a, width, std::is_signed_v<T>);
}

template <bool Clamps>
uint32_t bit_mask(uint32_t start, uint32_t width) {
  return low_bits(limited<Clamps>(width)) << limited<Clamps>(start);
}

template <class T>
T extract_field(T a, uint32_t start, uint32_t width) {
  start &= 0xff;
  width = std::min(width & 0xff, width_of<T>);
  const uint32_t unused = width_of<T> - width;
  return shift_right(shift_left(shift_right(a, start), unused), unused);
}

template <class T>
T insert_field(T field, T base, uint32_t start, uint32_t width) {
  const T mask = shift_left<T>(low_bits(width & 0xff), start & 0xff);
  return (base & ~mask) | (shift_left(field, start & 0xff) & mask);
}

template <class T>
T reverse_bits(T a) {
  uint64_t bits = __builtin_bswap64(a);
  bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
  return bits >> (64 - width_of<T>);
}

template <class T>
uint32_t count_ones(T a) {
  return std::popcount(to_word(a));
}

template <class T>
uint32_t count_leading_zeros(T a) {
  return std::countl_zero(to_word(a));
}

/// Finds the highest bit that differs from the sign: its position, or its distance from the top.
template <class T, bool FromTop>
uint32_t find_highest_bit(T a) {
  const uint32_t zeros = count_leading_zeros<T>(std::cmp_less(a, 0) ? ~a : a);
  if (zeros == width_of<T>) {
    return ~0U;
  }
  return FromTop ? zeros : width_of<T> - 1 - zeros;
}

/// The position of the nth set bit from `base`, upward or downward as the sign of n says.
uint32_t find_nth_set(uint32_t mask, uint32_t base, std::int32_t n) {
  if (n == 0) {
    return (shift_right(mask, base) & 1) != 0 ? base : ~0U;
  }
  const int step = n > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0 && (n -= step) == 0) {
      return position;
    }
  }
  return ~0U;
}

/// Each of the selector's four nibbles picks a byte. Its top bit spreads that byte's sign.
uint32_t permute(uint32_t a, uint32_t b, uint32_t selector) {
  const auto byte_at = [&](int index) {
    const uint32_t nibble = selector >> 4 * index;
    const uint32_t byte = ((nibble & 4) != 0 ? b : a) >> (nibble & 3) * 8 & 0xff;
    return ((nibble & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * index;
  };
  return byte_at(0) | byte_at(1) | byte_at(2) | byte_at(3);
}

struct PermuteMode {
  unsigned row;
};

uint32_t permute_in_mode(PermuteMode mode, uint32_t a, uint32_t b, uint32_t choice) {
  static constexpr std::uint16_t selectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543},  // .f4e
      {0x5670, 0x6701, 0x7012, 0x0123},  // .b4e
      {0x0000, 0x1111, 0x2222, 0x3333},  // .rc8
      {0x3210, 0x3211, 0x3222, 0x3333},  // .ecl
      {0x0000, 0x1110, 0x2210, 0x3210},  // .ecr
      {0x1010, 0x3232, 0x1010, 0x3232},  // .rc16
  };
  return permute(a, b, selectors[mode.row][choice & 3]);
}

template <class T>
Computation find_logic(const Form& form) {
  if (form.is("and") || form.is("or")) {
    return form.is("and") ? vectorised<bit_and<T>>() : vectorised<bit_or<T>>();
  }
  if (form.is("xor") || form.is("not")) {
    return form.is("xor") ? vectorised<bit_xor<T>>() : vectorised<bit_not<T>>();
  }
  return {};
}

template <bool Clamps>
Computation find_limited(Form& form, Type type) {
  if (form.is("szext")) {
    return is_signed(type) ? lane_by_lane<extend<std::int32_t, Clamps>>()
                           : lane_by_lane<extend<uint32_t, Clamps>>();
  }
  if (form.is("shf") && form.take(".l")) {
    return vectorised<funnel_shift<true, Clamps>>();
  }
  if (form.is("shf") && form.take(".r")) {
    return vectorised<funnel_shift<false, Clamps>>();
  }
  return form.is("bmsk") ? lane_by_lane<bit_mask<Clamps>>() : Computation{};
}

Computation find_32_bit_move(Form& form, Type type) {
  if (const std::optional clamps = form.take_one_of({".wrap", ".clamp"})) {
    return *clamps != 0 ? find_limited<true>(form, type) : find_limited<false>(form, type);
  }
  if (form.is("prmt")) {
    const std::optional row = form.take_one_of({".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"});
    return row ? lane_by_lane<permute_in_mode>(PermuteMode{*row}) : vectorised<permute>();
  }
  if (!form.is("lop3")) {
    return {};
  }
  if (form.take(".and")) {
    return lane_by_lane<look_up_and_test<bit_and<bool>>>();
  }
  return form.take(".or") ? lane_by_lane<look_up_and_test<bit_or<bool>>>() : vectorised<look_up>();
}

template <class T>
Computation find_bit_move(Form& form, Type type) {
  if (form.is("shr")) {
    return vectorised<shift_right<T>>();
  }
  if constexpr (sizeof(T) >= 4) {
    if (form.is("bfe")) {
      return vectorised<extract_field<T>>();
    }
  }
  if constexpr (std::is_unsigned_v<T>) {
    if (form.is("shl")) {
      return vectorised<shift_left<T>>();
    }
    if (form.is("bfi") || form.is("brev")) {
      return form.is("bfi") ? lane_by_lane<insert_field<T>>() : lane_by_lane<reverse_bits<T>>();
    }
    if (form.opcode_among({"and", "or", "xor", "not"})) {
      return find_logic<T>(form);
    }
  }
  return sizeof(T) == 4 ? find_32_bit_move(form, type) : Computation{};
}

template <class T>
Computation find_bit_count(Form& form) {
  if constexpr (sizeof(T) >= 4) {
    if (form.is("bfind")) {
      return form.take(".shiftamt") ? lane_by_lane<find_highest_bit<T, true>>()
                                    : lane_by_lane<find_highest_bit<T, false>>();
    }
  }
  if constexpr (sizeof(T) >= 4 && std::is_unsigned_v<T>) {
    if (form.is("popc") || form.is("clz")) {
      return form.is("popc") ? vectorised<count_ones<T>>() : lane_by_lane<count_leading_zeros<T>>();
    }
  }
  if (form.is("fns") && sizeof(T) == 4) {
    return lane_by_lane<find_nth_set>();
  }
  return form.is("cnot") ? lane_by_lane<is_zero<T>>() : Computation{};
}

}  // namespace
}  // namespace bitwise

Computation find_bit_operation(Form& form) {
  using namespace bitwise;
  const Type type = form.take_type();
  if (form.opcode_among({"popc", "clz", "bfind", "fns", "cnot"})) {
    return for_integer(type, [&]<class T>(T) { return find_bit_count<T>(form); });
  }
  Computation found;
  if (type == Type::pred) {
    found = retyped(form.is("not") ? vectorised<is_zero<uint32_t>>() : find_logic<uint32_t>(form),
                    type, type);
  } else {
    found = for_integer(type, [&]<class T>(T) { return find_bit_move<T>(form, type); });
  }
  found.moves_bits = true;
  return found;
}

}  // namespace warpdiff::detail::emu::arithmetic
