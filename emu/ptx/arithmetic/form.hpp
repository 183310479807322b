#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "emu/ptx/arithmetic/rounding.hpp"
#include "emu/ptx/arithmetic/types.hpp"

namespace warpdiff::detail::emu::arithmetic {

/// An instruction that is being looked up. The code for its opcode takes the modifiers that it
/// understands. If one is left over, the form is unknown, so no modifier is ever ignored.
class Form {
 public:
  explicit Form(const ptx::Statement& instruction);

  [[nodiscard]] bool is(std::string_view opcode) const { return opcode_ == opcode; }
  /// The opcode's position in the list.
  [[nodiscard]] std::optional<unsigned> opcode_among(ptx::Spellings opcodes) const;
  /// Both count each register in `{a, b}` and `p|q`.
  [[nodiscard]] std::size_t result_count() const { return result_count_; }
  [[nodiscard]] std::size_t source_count() const { return source_count_; }
  /// An operand names a part of a register, as `%r1.b0` does.
  [[nodiscard]] bool has_selectors() const { return has_selectors_; }
  [[nodiscard]] bool has_modifiers_left() const { return !modifiers_.empty(); }

  /// Type::none if no type is left.
  Type take_type();
  bool take(std::string_view modifier);
  /// Gives the modifier's position in the list.
  std::optional<unsigned> take_one_of(ptx::Spellings modifiers);
  /// Takes .rn, .rz, .rm or .rp.
  std::optional<Rounding> take_rounding();

 private:
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::size_t result_count_ = 0;
  std::size_t source_count_ = 0;
  bool has_selectors_ = false;
};

// The families of instructions, each in a file of its name. They give a Computation with no
// function for a form that they do not know.

Computation find_integer_arithmetic(Form& form);
Computation find_float_arithmetic(Form& form);
Computation find_approximation(Form& form);
Computation find_bit_operation(Form& form);
Computation find_move(Form& form);
Computation find_comparison(Form& form);
Computation find_conversion(Form& form);
Computation find_video_operation(Form& form);

}  // namespace warpdiff::detail::emu::arithmetic
