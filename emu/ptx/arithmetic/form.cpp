#include "emu/ptx/arithmetic/form.hpp"

#include <algorithm>

namespace warpdiff::detail::emu::arithmetic {
namespace {

std::size_t register_count(const ptx::Operand& operand) {
  using Kind = ptx::Operand::Kind;
  return operand.kind == Kind::vector || operand.kind == Kind::pair ? operand.elements().size() : 1;
}

std::optional<unsigned> position_in(ptx::Spellings names, std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<unsigned>(found - names.begin());
}

}  // namespace

Form::Form(const ptx::Statement& instruction) : opcode_(instruction.opcode->text) {
  for (const ptx::Token& modifier : instruction.modifiers) {
    modifiers_.push_back(modifier.text);
  }
  for (const ptx::Operand& operand : instruction.operands) {
    (&operand == instruction.operands.data() ? result_count_ : source_count_) +=
        register_count(operand);
    has_selectors_ |= operand.tokens.back().kind == ptx::TokenKind::directive;
  }
}

std::optional<unsigned> Form::opcode_among(ptx::Spellings opcodes) const {
  return position_in(opcodes, opcode_);
}

Type Form::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const Type type = type_named(modifier); type != Type::none) {
      take(modifier);
      return type;
    }
  }
  return Type::none;
}

bool Form::take(std::string_view modifier) {
  return take_one_of({modifier}).has_value();
}

std::optional<unsigned> Form::take_one_of(ptx::Spellings modifiers) {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (const std::optional position = position_in(modifiers, *modifier)) {
      modifiers_.erase(modifier);
      return position;
    }
  }
  return std::nullopt;
}

std::optional<Rounding> Form::take_rounding() {
  const std::optional position = take_one_of({".rn", ".rm", ".rp", ".rz"});
  return position ? std::optional(static_cast<Rounding>(*position)) : std::nullopt;
}

}  // namespace warpdiff::detail::emu::arithmetic
