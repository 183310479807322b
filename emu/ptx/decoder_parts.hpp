#pragma once

// What the decoder's files share. decoder.cpp decodes control flow and computations itself, and
// each decode_*.cpp has one further family of instructions.

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "emu/ptx/assembler.hpp"

namespace warpdiff::detail::emu {

using DecodeFunction = void (*)(Assembler& out, const ptx::Statement& statement);

/// Each gives null for an opcode of another family.
DecodeFunction find_memory_decoder(std::string_view opcode);
DecodeFunction find_matrix_decoder(std::string_view opcode);
DecodeFunction find_sync_decoder(std::string_view opcode);

/// The value that goes with the first of the modifiers that an instruction has.
template <class Value>
std::optional<Value> by_modifier(const ptx::Statement& statement,
                                 std::initializer_list<std::pair<std::string_view, Value>> table) {
  for (const auto& [modifier, value] : table) {
    if (statement.has_modifier(modifier)) {
      return value;
    }
  }
  return std::nullopt;
}

template <class Value>
std::int64_t as_immediate(const std::optional<Value>& value) {
  require_form(value.has_value());
  return static_cast<std::int64_t>(*value);
}

inline const ptx::Operand& operand_at(const ptx::Statement& statement, std::size_t index) {
  require_form(index < statement.operands.size());
  return statement.operands[index];
}

}  // namespace warpdiff::detail::emu
