#include "core/ptx/assert_places.hpp"

#include <algorithm>
#include <unordered_map>

namespace warpdiff::detail::ptx {
namespace {

bool has_opcode(const Statement& statement, std::string_view opcode) {
  return statement.opcode != nullptr && statement.opcode->is(opcode);
}

/// The names of the file, line and function arguments if the statement reports a failed assert.
std::vector<std::string_view> place_arguments(const Statement& statement) {
  if (!has_opcode(statement, "call") || statement.operands.size() != 2) {
    return {};
  }
  // Unoptimised code calls the first by way of the second.
  const Token& callee = statement.operands[0].front();
  if (!callee.is("__assertfail") && !callee.is("__assert_fail")) {
    return {};
  }
  std::vector<std::string_view> arguments;
  for (const Token& token : statement.operands[1]) {
    if (token.is_word()) {
      arguments.push_back(token.text);
    }
  }
  if (arguments.size() < 4) {
    return {};
  }
  return {arguments[1], arguments[2], arguments[3]};
}

/// The values that the function stores as the place arguments of its asserts.
std::vector<Tokens> stored_places(const Function& function) {
  std::vector<Tokens> places;
  std::unordered_map<std::string_view, Tokens> last_stored;
  for (const Statement& statement : function.body) {
    const std::vector<Tokens>& operands = statement.operands;
    if (has_opcode(statement, "st") && operands.size() == 2 && operands[0].size() > 1) {
      last_stored[operands[0][1].text] = operands[1];
    }
    for (const std::string_view argument : place_arguments(statement)) {
      places.push_back(last_stored[argument]);
    }
  }
  return places;
}

/// The operands whose value an instruction hands on to its destination, if that is all it does.
std::span<const Tokens> copied_operands(const Statement& statement) {
  const std::span<const Tokens> operands = statement.operands;
  if ((has_opcode(statement, "mov") || has_opcode(statement, "cvta")) && operands.size() == 2) {
    return operands.subspan(1, 1);
  }
  if (has_opcode(statement, "selp") && operands.size() == 4) {
    return operands.subspan(1, 2);
  }
  return {};
}

struct Register {
  /// How often it is named, other than as the destination of a copy.
  std::size_t uses = 0;
  /// What is copied into it.
  std::vector<Tokens> sources;
};

std::unordered_map<std::string_view, Register> trace_registers(const Function& function) {
  std::unordered_map<std::string_view, Register> registers;
  for (const Statement& statement : function.body) {
    const std::span<const Tokens> copied = copied_operands(statement);
    const bool copies_to_one = !copied.empty() && statement.operands[0].size() == 1;
    const Token* destination = copies_to_one ? statement.operands[0].data() : nullptr;
    for (const Token& token : statement.tokens) {
      if (&token == destination) {
        std::ranges::copy(copied, std::back_inserter(registers[token.text].sources));
      } else if (token.is_word()) {
        ++registers[token.text].uses;
      }
    }
  }
  return registers;
}

}  // namespace

std::unordered_set<const Token*> assert_places(const Function& function) {
  std::vector<Tokens> pending = stored_places(function);
  if (pending.empty()) {
    return {};
  }
  auto registers = trace_registers(function);
  std::unordered_set<const Token*> places;
  while (!pending.empty()) {
    const Tokens operand = pending.back();
    pending.pop_back();
    for (const Token& token : operand) {
      if (places.insert(&token).second && token.is_word()) {
        Register& source = registers[token.text];
        if (--source.uses == 0) {
          std::ranges::copy(source.sources, std::back_inserter(pending));
        }
      }
    }
  }
  return places;
}

}  // namespace warpdiff::detail::ptx
