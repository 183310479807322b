#include "device/instrument/origins.hpp"

#include <utility>

namespace warpdiff::detail::instrumentation {
namespace {

/// The operand that an instruction may set. Too many only cost precision.
ptx::Tokens destination_of(const ptx::Statement& statement) {
  const bool has_one = !statement.operands.empty() && !statement.operands[0].front().is("[");
  return has_one ? statement.operands[0] : ptx::Tokens();
}

}  // namespace

Origins::Origins(const ptx::Function& function, VariablesByName variables)
    : variables_(std::move(variables)) {
  for (const ptx::Variable& parameter : function.parameters) {
    registers_[parameter.name] = {Value::State::plain};
  }
  for (const ptx::Statement& statement : function.body) {
    for (const ptx::Token& token : destination_of(statement)) {
      if (token.is_word()) {
        registers_.try_emplace(token.text);
      }
    }
  }
  // A value changes at most twice, so this ends.
  while (propagate(function)) {
  }
}

const ptx::Variable* Origins::of(std::string_view name) const {
  return value_of(name).variable;
}

Origins::Value Origins::either(Value first, Value second) {
  if (first.state == Value::State::pending) {
    return second;
  }
  return second.state == Value::State::pending || first == second ? first
                                                                  : Value{Value::State::mixed};
}

Origins::Value Origins::sum(Value first, Value second) {
  if (first.state == Value::State::pending || second.state == Value::State::pending) {
    return {};
  }
  if (first.state == Value::State::plain) {
    return second;
  }
  return second.state == Value::State::plain ? first : Value{Value::State::mixed};
}

Origins::Value Origins::scrambled(Value value) {
  return value.state == Value::State::derived ? Value{Value::State::mixed} : value;
}

Origins::Value Origins::value_of(std::string_view name) const {
  if (const auto known = registers_.find(name); known != registers_.end()) {
    return known->second;
  }
  const auto variable = variables_.find(name);
  return variable != variables_.end() ? Value{Value::State::derived, variable->second}
                                      : Value{Value::State::plain};
}

Origins::Value Origins::value_of(ptx::Tokens operand) const {
  Value value{Value::State::plain};
  for (const ptx::Token& token : operand) {
    if (token.is_word()) {
      value = sum(value, value_of(token.text));
    }
  }
  return operand.front().is_word() ? value : scrambled(value);
}

Origins::Value Origins::result_of(const ptx::Statement& instruction) const {
  const ptx::Token& opcode = *instruction.opcode;
  const std::vector<ptx::Tokens>& operands = instruction.operands;
  const auto operand = [&](std::size_t index) { return value_of(operands[index]); };
  const std::size_t sources = operands[0].size() == 1 ? operands.size() - 1 : 0;
  if (sources == 1 && (opcode.is("mov") || opcode.is("cvta") || opcode.is("cvt"))) {
    return operand(1);
  }
  if (sources == 2 && opcode.is("add")) {
    return sum(operand(1), operand(2));
  }
  if (sources == 2 && opcode.is("sub")) {
    return sum(operand(1), scrambled(operand(2)));
  }
  if (sources == 3 && opcode.is("mad")) {
    return sum(scrambled(sum(operand(1), operand(2))), operand(3));
  }
  if (sources == 3 && opcode.is("selp")) {
    return either(operand(1), operand(2));
  }
  Value result{Value::State::plain};
  for (std::size_t index = 1; index < operands.size(); ++index) {
    // What is loaded owes nothing to the address that it came from.
    if (!operands[index].front().is("[")) {
      result = sum(result, scrambled(operand(index)));
    }
  }
  return result;
}

bool Origins::propagate(const ptx::Function& function) {
  bool changed = false;
  for (const ptx::Statement& statement : function.body) {
    for (const ptx::Token& token : destination_of(statement)) {
      if (token.is_word()) {
        Value& value = registers_.at(token.text);
        const Value before = std::exchange(value, either(value, result_of(statement)));
        changed = changed || value != before;
      }
    }
  }
  return changed;
}

}  // namespace warpdiff::detail::instrumentation
