// Sums, products, quotients and extremes of integers.

#include <algorithm>

#include "emu/ptx/arithmetic/form.hpp"
#include "emu/ptx/arithmetic/lanes.hpp"

namespace warpdiff::detail::emu::arithmetic {
namespace integers {
namespace {

using std::int32_t;
using std::uint32_t;

template <class Unsigned, class T>
using WithSignOf = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Unsigned>, Unsigned>;

/// The integer of twice T's width, for a T of at most 32 bits.
template <class T>
using Doubled = WithSignOf<std::conditional_t<sizeof(T) == 2, uint32_t, std::uint64_t>, T>;

// These compute on unsigned words, which wrap around.

template <class T>
T add(T a, T b) {
  return to_word(a) + to_word(b);
}

template <class T>
T subtract(T a, T b) {
  return to_word(a) - to_word(b);
}

template <class T>
T negate(T a) {
  return 0 - to_word(a);
}

template <class T>
T absolute(T a) {
  return std::max(a, negate(a));
}

template <class T>
T low_product(T a, T b) {
  return to_word(a) * to_word(b);
}

template <class T>
Doubled<T> wide_product(T a, T b) {
  return Doubled<T>{a} * b;
}

template <class T>
T high_product(T a, T b) {
  if constexpr (sizeof(T) == 8) {
    return static_cast<unsigned __int128>(a) * b >> 64;
  } else {
    return wide_product(a, b) >> 8 * sizeof(T);
  }
}

template <auto Product, class T, class Sum = T>
Sum multiply_add(T a, T b, Sum c) {
  return add(Product(a, b), c);
}

template <class T>
T minimum(T a, T b) {
  return a < b ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return a > b ? a : b;
}

template <class T>
T add_distance(T a, T b, T c) {
  return add(subtract(maximum(a, b), minimum(a, b)), c);
}

// PTX leaves division by zero open. These give what the GPU does.

template <class T>
T divide(T a, T b) {
  if (b == 0) {
    return static_cast<T>(-1);
  }
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? negate(a) : a / b;
}

template <class T>
T remainder(T a, T b) {
  return b == 0 ? static_cast<T>(-1) : subtract(a, low_product(divide(a, b), b));
}

template <int Sign>
int32_t add_saturating(int32_t a, int32_t b) {
  return clamp_to(a + Sign * std::int64_t{b}, 32, true);
}

/// Bits 0 to 31, or 16 to 47, of the product of two 24-bit numbers.
template <class T, int Shift>
T product_24(T a, T b) {
  return integer_of(a, 24, std::is_signed_v<T>) * integer_of(b, 24, std::is_signed_v<T>) >> Shift;
}

template <auto Product>
int32_t multiply_add_saturating(int32_t a, int32_t b, int32_t c) {
  return add_saturating<1>(Product(a, b), c);
}

template <auto Operation>
uint32_t on_both_halves(uint32_t a, uint32_t b) {
  return to_word(Operation(a >> 16, b >> 16)) << 16 | (to_word(Operation(a, b)) & 0xffff);
}

template <auto Operation, class T>
T at_least_zero(T a, T b) {
  return maximum<T>(Operation(a, b), 0);
}

struct DotMode {
  bool a_is_signed;
  bool b_is_signed;
  /// The width of a's elements. Those of b are bytes.
  std::uint8_t a_width;
  std::uint8_t first_byte;
};

uint32_t dot_product(DotMode mode, uint32_t a, uint32_t b, uint32_t sum) {
  for (unsigned index = 0; index * mode.a_width < 32; ++index) {
    sum += integer_of(a >> index * mode.a_width, mode.a_width, mode.a_is_signed) *
           integer_of(b >> (mode.first_byte + index) * 8, 8, mode.b_is_signed);
  }
  return sum;
}

// The GPU subtracts by adding the complement and a carry. So after a subtraction the flag is set
// if there was no borrow, which shows when a program mixes add.cc with subc.

struct CarryMode {
  bool subtracts;
};

template <class T, class... Carry>
std::pair<T, bool> add_with_carry(CarryMode mode, T a, T b, Carry... carry) {
  const bool carry_in = sizeof...(carry) == 0 ? mode.subtracts : (carry || ...);
  const Int128 sum = Int128{to_word(a)} + to_word<T>(mode.subtracts ? ~b : b) + carry_in;
  return {sum, (sum >> 8 * sizeof(T)) != 0};
}

template <auto Product, class T, class... Carry>
std::pair<T, bool> multiply_add_with_carry(CarryMode mode, T a, T b, T c, Carry... carry) {
  return add_with_carry(mode, Product(a, b), c, carry...);
}

template <auto Function, class T, class... Sources>
T dropping_carry(CarryMode mode, Sources... sources) {
  return Function(mode, sources...).first;
}

/// The three forms of an instruction that reads the carry flag, writes it, or does both.
template <auto Writes, auto ReadsAndWrites, class T, class... Sources>
Computation with_carry(bool reads, bool writes, CarryMode mode) {
  Computation found;
  if (!writes) {
    found = lane_by_lane<dropping_carry<ReadsAndWrites, T, Sources..., bool>>(mode);
  } else {
    found = reads ? lane_by_lane<ReadsAndWrites>(mode) : lane_by_lane<Writes>(mode);
  }
  found.results.resize(1);
  found.sources.resize(sizeof...(Sources));
  found.reads_carry = reads;
  found.writes_carry = writes;
  return found;
}

template <auto Product, class T>
Computation product_with_carry(bool reads, bool writes) {
  return with_carry<multiply_add_with_carry<Product, T>, multiply_add_with_carry<Product, T, bool>,
                    T, T, T, T>(reads, writes, {});
}

template <class T>
Computation find_with_carry(Form& form, bool reads, bool writes) {
  if (form.opcode_among({"add", "addc", "sub", "subc"})) {
    return with_carry<add_with_carry<T>, add_with_carry<T, bool>, T, T, T>(
        reads, writes, {.subtracts = form.is("sub") || form.is("subc")});
  }
  if (!form.opcode_among({"mad", "madc"})) {
    return {};
  }
  if (form.take(".hi")) {
    return product_with_carry<high_product<T>, T>(reads, writes);
  }
  return form.take(".lo") ? product_with_carry<low_product<T>, T>(reads, writes) : Computation{};
}

template <class T>
Computation find_product(Form& form, bool adds) {
  if (form.take(".lo")) {
    return adds ? vectorised<multiply_add<low_product<T>, T>>() : vectorised<low_product<T>>();
  }
  if (form.take(".hi")) {
    return adds ? lane_by_lane<multiply_add<high_product<T>, T>>() : vectorised<high_product<T>>();
  }
  if constexpr (sizeof(T) < 8) {
    if (form.take(".wide")) {
      return adds ? vectorised<multiply_add<wide_product<T>, T, Doubled<T>>>()
                  : vectorised<wide_product<T>>();
    }
  }
  return {};
}

template <class T>
Computation find_product_24(Form& form, bool adds) {
  if (form.take(".lo")) {
    return adds ? lane_by_lane<multiply_add<product_24<T, 0>, T>>()
                : lane_by_lane<product_24<T, 0>>();
  }
  if (form.take(".hi")) {
    return adds ? lane_by_lane<multiply_add<product_24<T, 16>, T>>()
                : lane_by_lane<product_24<T, 16>>();
  }
  return {};
}

template <class T>
Computation find_plain(Form& form) {
  if (form.is("add")) {
    return vectorised<add<T>>();
  }
  if (form.is("sub")) {
    return vectorised<subtract<T>>();
  }
  if (form.is("mul") || form.is("mad")) {
    return find_product<T>(form, form.is("mad"));
  }
  if (form.is("min") || form.is("max")) {
    return form.is("min") ? vectorised<minimum<T>>() : vectorised<maximum<T>>();
  }
  if (form.is("div") || form.is("rem")) {
    return form.is("div") ? lane_by_lane<divide<T>>() : lane_by_lane<remainder<T>>();
  }
  if constexpr (std::is_signed_v<T>) {
    if (form.is("neg") || form.is("abs")) {
      return form.is("neg") ? vectorised<negate<T>>() : vectorised<absolute<T>>();
    }
  }
  if constexpr (sizeof(T) == 4) {
    if (form.is("mul24") || form.is("mad24")) {
      return find_product_24<T>(form, form.is("mad24"));
    }
  }
  return form.is("sad") ? lane_by_lane<add_distance<T>>() : Computation{};
}

Computation find_saturating(Form& form) {
  if (form.is("add") || form.is("sub")) {
    return form.is("add") ? lane_by_lane<add_saturating<1>>() : lane_by_lane<add_saturating<-1>>();
  }
  if (!form.opcode_among({"mad", "mad24"}) || !form.take(".hi")) {
    return {};
  }
  return form.is("mad") ? lane_by_lane<multiply_add_saturating<high_product<int32_t>>>()
                        : lane_by_lane<multiply_add_saturating<product_24<int32_t, 16>>>();
}

Computation find_relu(const Form& form, Type type) {
  using std::int16_t;
  if (type == Type::s32) {
    return form.is("min") ? lane_by_lane<at_least_zero<minimum<int32_t>, int32_t>>()
                          : lane_by_lane<at_least_zero<maximum<int32_t>, int32_t>>();
  }
  if (type == Type::s16x2) {
    return form.is("min")
               ? lane_by_lane<on_both_halves<at_least_zero<minimum<int16_t>, int16_t>>>()
               : lane_by_lane<on_both_halves<at_least_zero<maximum<int16_t>, int16_t>>>();
  }
  return {};
}

template <class Half>
Computation find_paired(const Form& form) {
  if (form.is("min") || form.is("max")) {
    return form.is("min") ? lane_by_lane<on_both_halves<minimum<Half>>>()
                          : lane_by_lane<on_both_halves<maximum<Half>>>();
  }
  return form.is("add") ? lane_by_lane<on_both_halves<add<Half>>>() : Computation{};
}

Computation find_dot_product(Form& form, Type a) {
  const bool has_halves = form.is("dp2a");
  const unsigned upper = has_halves ? form.take_one_of({".lo", ".hi"}).value_or(0) : 0;
  return lane_by_lane<dot_product>(DotMode{is_signed(a), is_signed(form.take_type()),
                                           static_cast<std::uint8_t>(has_halves ? 16 : 8),
                                           static_cast<std::uint8_t>(2 * upper)});
}

}  // namespace
}  // namespace integers

Computation find_integer_arithmetic(Form& form) {
  using namespace integers;
  const Type type = form.take_type();
  if (form.is("dp4a") || form.is("dp2a")) {
    return find_dot_product(form, type);
  }
  if (type == Type::s32 && form.take(".sat")) {
    return find_saturating(form);
  }
  if (form.opcode_among({"min", "max"}) && form.take(".relu")) {
    return find_relu(form, type);
  }
  if (type == Type::u16x2 || type == Type::s16x2) {
    return is_signed(type) ? find_paired<std::int16_t>(form) : find_paired<std::uint16_t>(form);
  }
  const bool reads_carry = form.opcode_among({"addc", "subc", "madc"}).has_value();
  const bool writes_carry = form.take(".cc");
  return for_integer(type, [&]<class T>(T) {
    if (!reads_carry && !writes_carry) {
      return find_plain<T>(form);
    }
    if constexpr (sizeof(T) >= 4) {
      return find_with_carry<T>(form, reads_carry, writes_carry);
    }
    return Computation{};
  });
}

}  // namespace warpdiff::detail::emu::arithmetic
