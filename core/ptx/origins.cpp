#include "core/ptx/origins.hpp"

#include <utility>

namespace warpdiff::detail::ptx {
namespace {

/// The operand that an instruction may set. Too many only cost precision.
Tokens destination_of(const Statement& statement) {
  const bool has_one =
      !statement.operands.empty() && statement.operands[0].kind != Operand::Kind::address;
  return has_one ? statement.operands[0].tokens : Tokens();
}

}  // namespace

Origins::Origins(const Function& function, VariablesByName variables)
    : variables_(std::move(variables)) {
  for (const Variable& parameter : function.parameters) {
    registers_[parameter.name] = {Value::State::plain};
  }
  for (const Statement& statement : function.body) {
    for (const Token& token : destination_of(statement)) {
      if (token.is_word()) {
        registers_.try_emplace(token.text);
      }
    }
  }
  // A value changes at most twice, so this ends.
  while (propagate(function)) {
  }
}

const Variable* Origins::of(std::string_view name) const {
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

Origins::Value Origins::value_of(Tokens operand) const {
  Value value{Value::State::plain};
  for (const Token& token : operand) {
    if (token.is_word()) {
      value = sum(value, value_of(token.text));
    }
  }
  return operand.front().is_word() ? value : scrambled(value);
}

Origins::Value Origins::result_of(const Statement& instruction) const {
  const Token& opcode = *instruction.opcode;
  const std::vector<Operand>& operands = instruction.operands;
  const auto operand = [&](std::size_t index) { return value_of(operands[index].tokens); };
  const std::size_t sources = operands[0].kind == Operand::Kind::name ? operands.size() - 1 : 0;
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
    if (operands[index].kind != Operand::Kind::address) {
      result = sum(result, scrambled(operand(index)));
    }
  }
  return result;
}

bool Origins::propagate(const Function& function) {
  bool changed = false;
  for (const Statement& statement : function.body) {
    for (const Token& token : destination_of(statement)) {
      if (token.is_word()) {
        Value& value = registers_.at(token.text);
        const Value before = std::exchange(value, either(value, result_of(statement)));
        changed = changed || value != before;
      }
    }
  }
  return changed;
}

}  // namespace warpdiff::detail::ptx
