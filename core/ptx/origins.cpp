#include "core/ptx/origins.hpp"

#include <utility>

namespace warpdiff::detail::inline core::ptx {
namespace {

/// The operand that an instruction may set. If this is really an input, fewer origins are found.
Tokens destination_of(const Statement& statement) {
  const bool has_one =
      !statement.operands.empty() && statement.operands[0].kind != Operand::Kind::address;
  return has_one ? statement.operands[0].tokens : Tokens();
}

/// What the analysis knows about a register's value.
struct Value {
  enum class State {
    /// No instruction that sets the register has been analysed yet.
    pending,
    /// A number, or a pointer that does not come from a known variable.
    plain,
    /// The address of `variable` plus a plain value.
    derived,
    /// Any other value that was computed from a variable's address.
    mixed,
  };

  State state = State::pending;
  const Variable* variable = nullptr;

  bool operator==(const Value&) const = default;
};

using Values = std::unordered_map<std::string_view, Value>;

/// The value of a register that may hold either of two values.
Value either(Value first, Value second) {
  if (first.state == Value::State::pending) {
    return second;
  }
  return second.state == Value::State::pending || first == second ? first
                                                                  : Value{Value::State::mixed};
}

Value sum(Value first, Value second) {
  if (first.state == Value::State::pending || second.state == Value::State::pending) {
    return {};
  }
  if (first.state == Value::State::plain) {
    return second;
  }
  return second.state == Value::State::plain ? first : Value{Value::State::mixed};
}

/// The result of an operation, such as a shift, after which an address is no longer usable.
Value scrambled(Value value) {
  return value.state == Value::State::derived ? Value{Value::State::mixed} : value;
}

Value value_of(Tokens operand, const Values& values) {
  Value value{Value::State::plain};
  for (const Token& token : operand) {
    if (const auto known = values.find(token.text); known != values.end()) {
      value = sum(value, known->second);
    }
  }
  return operand.front().is_word() ? value : scrambled(value);
}

Value result_of(const Statement& instruction, const Values& values) {
  const Token& opcode = *instruction.opcode;
  const std::vector<Operand>& operands = instruction.operands;
  const auto operand = [&](std::size_t index) { return value_of(operands[index].tokens, values); };
  const std::size_t sources = operands[0].kind == Operand::Kind::name ? operands.size() - 1 : 0;
  if (sources == 1 && opcode.is_any({"mov", "cvta", "cvt"})) {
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
    // A loaded value does not derive from the address that it was loaded from.
    if (operands[index].kind != Operand::Kind::address) {
      result = sum(result, scrambled(operand(index)));
    }
  }
  return result;
}

/// Goes through the function once, and returns whether any register's value changed.
bool propagate(const Function& function, Values& values) {
  bool changed = false;
  for (const Statement& statement : function.body) {
    for (const Token& token : destination_of(statement)) {
      if (token.is_word()) {
        Value& value = values.at(token.text);
        const Value before = std::exchange(value, either(value, result_of(statement, values)));
        changed = changed || value != before;
      }
    }
  }
  return changed;
}

}  // namespace

VariablesByName address_origins(const Function& function, const VariablesByName& variables) {
  Values values;
  for (const Variable& parameter : function.parameters) {
    values[parameter.name] = {Value::State::plain};
  }
  for (const Statement& statement : function.body) {
    for (const Token& token : destination_of(statement)) {
      if (token.is_word()) {
        values.try_emplace(token.text);
      }
    }
  }
  for (const auto& [name, variable] : variables) {
    values.try_emplace(name, Value{Value::State::derived, variable});
  }
  // A value changes at most twice, so this loop ends.
  while (propagate(function, values)) {
  }
  VariablesByName origins;
  for (const auto& [name, value] : values) {
    if (value.variable != nullptr) {
      origins[name] = value.variable;
    }
  }
  return origins;
}

}  // namespace warpdiff::detail::inline core::ptx
