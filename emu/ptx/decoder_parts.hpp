#pragma once

// What the decoder's files share. decoder.cpp decodes control flow and computations itself, and
// each decode_*.cpp has one further family of instructions.

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "emu/ptx/assembler.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {

using DecodeFunction = void (*)(Assembler& out, const ptx::Statement& statement);

/// Each gives null for an opcode of another family.
DecodeFunction find_memory_decoder(std::string_view opcode);
DecodeFunction find_matrix_decoder(std::string_view opcode);
DecodeFunction find_sync_decoder(std::string_view opcode);
/// This one also takes the asynchronous forms of `st` and `red`, and the cluster's `barrier`.
DecodeFunction find_async_decoder(const ptx::Statement& statement);

/// `is_atomic` makes the access atomic even if it states no memory order.
AccessForm access_form_of(const ptx::Statement& statement, AtomicKind kind, bool is_atomic = false);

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

inline Slot computed(Assembler& out, std::string_view form, const Slots& sources,
                     ValueType type = narrow_type) {
  const Slot result = out.temporary(type);
  out.emit(form, result, sources);
  return result;
}

inline Slot number(Assembler& out, std::uint64_t value) {
  return out.constant(value, narrow_type);
}

inline Slot lane_number(Assembler& out) {
  const Slot lane = out.temporary(narrow_type);
  out.emit({.step = step::read_special,
            .immediate = as_immediate(step::find_special_register("%laneid"))},
           {lane});
  return lane;
}

/// How many of the latest groups a `wait_group` leaves pending. It is 0 if there is no operand.
inline std::int64_t pending_groups(const Assembler& out, const ptx::Statement& statement) {
  return statement.operands.empty()
             ? 0
             : static_cast<std::int64_t>(out.integer(statement.operands[0].tokens));
}

inline bool is_shared(const ptx::Statement& statement) {
  return statement.has_any_modifier({".shared", ".shared::cta", ".shared::cluster"});
}

inline const ptx::Operand& operand_at(const ptx::Statement& statement, std::size_t index) {
  require_form(index < statement.operands.size());
  return statement.operands[index];
}

}  // namespace warpdiff::detail::emu
