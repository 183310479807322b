#pragma once

// The PTX instructions that only compute: they read registers and write registers. Each form of one
// is a function over all 32 lanes of a warp.
//
// A register is an array of 32 values. They are 64 bits wide if its type is, and otherwise 32 bits
// wide. A function reads only the bits that its source's type has, and extends its result to the
// full width, by sign for a signed integer and with zeros for any other type. A predicate is 0
// or 1.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/ptx/statement.hpp"

namespace warpdiff::detail::emu {

struct ValueType {
  enum class Class : std::uint8_t { predicate, unsigned_integer, signed_integer, floating };

  /// Untyped bits, and packed types such as .f16x2, count as unsigned integers.
  Class of = Class::unsigned_integer;
  std::uint8_t bits = 32;

  [[nodiscard]] bool is_wide() const { return bits > 32; }
};

struct LaneCall {
  /// The registers: results first, then sources, as Computation lists them. A result never overlaps
  /// a source. Each is aligned to 64 bytes.
  void* const* operands;
  /// The lanes whose results are used. A function may compute the others too, from any bits at all.
  std::uint32_t active;
  /// Computation::mode.
  std::uint32_t mode;
  /// For an approximation: the fraction, from -1 to 1, of its documented error to add.
  double error;
};

struct Computation {
  void (*function)(const LaneCall&) = nullptr;
  /// The modifiers that `function` looks at when it runs, in an encoding of its own.
  std::uint32_t mode = 0;
  /// The operands in the order written, with `{a, b}` and `p|q` flattened. The caller evaluates
  /// constants and `!p`, and gives the sink `_` a register.
  std::vector<ValueType> results;
  std::vector<ValueType> sources;
  /// The carry flag is one more predicate, after `results` or after `sources`.
  bool writes_carry = false;
  bool reads_carry = false;
  /// The instruction only selects, moves or logically combines bits, as mov, selp, and, shl, prmt
  /// and cvt between integers do. An unset source bit then leaves the other result bits set.
  bool moves_bits = false;
  /// PTX only bounds the result, as for ex2.approx.
  bool is_approximate = false;
};

/// Gives nothing for an instruction that does more than compute, and for an unknown form.
std::optional<Computation> find_computation(const ptx::Statement& instruction);

/// The word that an atom or red instruction stores, from the word in memory and its operands.
using AtomicFunction = std::uint64_t (*)(std::uint64_t old, std::uint64_t first,
                                         std::uint64_t second, bool is_shared);

/// For a vector form, the function for one element. Null for an unknown form.
AtomicFunction find_atomic_function(const ptx::Statement& instruction);

}  // namespace warpdiff::detail::emu
