#include "core/ptx/reach.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <variant>

namespace warpdiff::detail::inline core::ptx {
namespace {

/// The names of the file, line and function arguments if the statement reports a failed assert.
std::vector<std::string_view> place_arguments(const Statement& statement) {
  // Unoptimised code calls __assert_fail, which then calls __assertfail.
  if (!statement.has_opcode("call") || statement.operands.size() != 2 ||
      !statement.operands[0].tokens.front().is_any({"__assertfail", "__assert_fail"})) {
    return {};
  }
  std::vector<std::string_view> arguments;
  for (const Token& token : statement.operands[1].tokens) {
    if (token.is_word()) {
      arguments.push_back(token.text);
    }
  }
  if (arguments.size() < 4) {
    return {};
  }
  return {arguments[1], arguments[2], arguments[3]};
}

/// The values that the function passes to its asserts as their file, line and function.
std::vector<Tokens> stored_places(const Function& function) {
  std::vector<Tokens> places;
  std::unordered_map<std::string_view, Tokens> last_stored;
  for (const Statement& statement : function.body) {
    const std::vector<Operand>& operands = statement.operands;
    if (statement.has_opcode("st") && operands.size() == 2 && operands[0].tokens.size() > 1) {
      last_stored[operands[0].tokens[1].text] = operands[1].tokens;
    }
    for (const std::string_view argument : place_arguments(statement)) {
      places.push_back(last_stored[argument]);
    }
  }
  return places;
}

/// If an instruction only copies a value to its destination, the operands that it may copy.
std::span<const Operand> copied_operands(const Statement& statement) {
  const std::span<const Operand> operands = statement.operands;
  if ((statement.has_opcode("mov") || statement.has_opcode("cvta")) && operands.size() == 2) {
    return operands.subspan(1, 1);
  }
  if (statement.has_opcode("selp") && operands.size() == 4) {
    return operands.subspan(1, 2);
  }
  return {};
}

struct Register {
  /// How often the register appears, other than as the destination of a copy.
  std::size_t uses = 0;
  /// The operands that are copied into the register.
  std::vector<Tokens> sources;
};

std::unordered_map<std::string_view, Register> trace_registers(const Function& function) {
  std::unordered_map<std::string_view, Register> registers;
  for (const Statement& statement : function.body) {
    const std::span<const Operand> copied = copied_operands(statement);
    const bool copies_to_one = !copied.empty() && statement.operands[0].tokens.size() == 1;
    const Token* destination = copies_to_one ? statement.operands[0].tokens.data() : nullptr;
    for (const Token& token : statement.tokens) {
      if (&token == destination) {
        std::ranges::transform(copied, std::back_inserter(registers[token.text].sources),
                               &Operand::tokens);
      } else if (token.is_word()) {
        ++registers[token.text].uses;
      }
    }
  }
  return registers;
}

using Symbol = std::variant<const Function*, const Variable*>;
using NameSet = std::unordered_set<std::string_view>;

NameSet labels_and_parameters(const Function& function) {
  NameSet names;
  for (const std::vector<Variable>* variables : {&function.results, &function.parameters}) {
    for (const Variable& variable : *variables) {
      names.insert(variable.name);
    }
  }
  for (const Statement& statement : function.body) {
    if (statement.kind == StatementKind::label) {
      names.insert(statement.tokens.front().text);
    }
  }
  return names;
}

/// The words that a function's statements use. Labels missing from them serve only debuggers.
NameSet used_words(const Function& function) {
  NameSet words;
  for (const Statement& statement : function.body) {
    for (const Token& token : statement.tokens) {
      if (token.is_word() && statement.kind != StatementKind::label) {
        words.insert(token.text);
      }
    }
  }
  return words;
}

/// Finds what a kernel reaches while it writes Reach::canonical_text.
class Canonicalizer {
 public:
  explicit Canonicalizer(const Module& module) : module_(module) {}

  Reach run(const Function& entry) {
    for (const Token& token : module_.target()) {
      append(token.text);
    }
    number(&entry);
    // Writing a symbol appends the symbols that it names to `symbols_`.
    std::size_t written = 0;
    while (written < symbols_.size()) {
      const Symbol symbol = symbols_[written++];
      reach_.canonical_text += '\n';
      std::visit([this](const auto* definition) { write(*definition); }, symbol);
    }
    return std::move(reach_);
  }

 private:
  std::size_t number(Symbol symbol) {
    const auto [entry, is_new] = numbers_.try_emplace(symbol, symbols_.size());
    if (is_new) {
      symbols_.push_back(symbol);
    }
    return entry->second;
  }

  void append(std::string_view text) {
    reach_.canonical_text += text;
    reach_.canonical_text += ' ';
  }

  void write(const Variable& variable) {
    reach_.variables.push_back(&variable);
    scopes_.clear();
    demoted_ = {{variable.name, &variable}};
    write(variable.declaration);
  }

  void write(const Function& function) {
    reach_.functions.push_back(&function);
    if (!function.is_defined) {
      append(function.name);
      return;
    }
    scopes_ = {labels_and_parameters(function)};
    local_numbers_.clear();
    demoted_.clear();
    assert_places_ = assert_places(function);
    write(function.header);
    const NameSet used = used_words(function);
    for (const Statement& statement : function.body) {
      const Token& first = statement.tokens.front();
      const bool unused_label =
          statement.kind == StatementKind::label && !used.contains(first.text);
      if (!unused_label && !statement.is_source_position()) {
        write(statement);
      }
    }
  }

  void write(const Statement& statement) {
    if (statement.kind == StatementKind::open_scope) {
      scopes_.emplace_back();
    } else if (statement.kind == StatementKind::close_scope) {
      scopes_.pop_back();
    } else if (is_demoted(statement)) {
      for (const Variable& variable : statement.declared) {
        demoted_[variable.name] = &variable;
      }
      return;
    }
    for (const Variable& variable : statement.declared) {
      scopes_.back().insert(variable.name);
    }
    write(statement.tokens, statement.opcode);
  }

  /// nvcc moves ("demotes") a shared variable into a function if no other function uses it. That
  /// depends on the file's other kernels, so the variable is written as if it had stayed outside.
  [[nodiscard]] bool is_demoted(const Statement& statement) const {
    return statement.kind == StatementKind::declaration && scopes_.size() == 1 &&
           statement.declared.front().space == ".shared";
  }

  void write(Tokens tokens, const Token* opcode = nullptr) {
    for (const Token& token : tokens) {
      if (assert_places_.contains(&token)) {
        append("#place");
      } else if (token.is_word() && &token != opcode) {
        write_name(token.text);
      } else if (!token.is(".visible") && !token.is(".weak")) {
        append(token.text);
      }
    }
    append(";");
  }

  void write_name(std::string_view name) {
    const auto declares = [&](const NameSet& scope) { return scope.contains(name); };
    // Registers keep their names, which nvcc already numbers within each function.
    if (!name.starts_with('%') && std::ranges::any_of(scopes_, declares)) {
      const auto local = local_numbers_.try_emplace(name, local_numbers_.size()).first;
      append("#local" + std::to_string(local->second));
    } else if (const auto demoted = demoted_.find(name); demoted != demoted_.end()) {
      write_symbol(demoted->second);
    } else if (const Variable* variable = module_.find_variable(name)) {
      write_symbol(variable);
    } else if (const Function* function = module_.find_function(name)) {
      write_symbol(function);
    } else {
      append(name);
    }
  }

  void write_symbol(Symbol symbol) { append("#symbol" + std::to_string(number(symbol))); }

  const Module& module_;
  Reach reach_;
  std::vector<Symbol> symbols_;
  std::unordered_map<Symbol, std::size_t> numbers_;

  // The state for the symbol that is being written.
  /// The names declared in each scope that is open at the current statement.
  std::vector<NameSet> scopes_;
  std::unordered_map<std::string_view, std::size_t> local_numbers_;
  std::unordered_map<std::string_view, const Variable*> demoted_;
  std::unordered_set<const Token*> assert_places_;
};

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

Reach reach_of(const Module& module, const Function& entry) {
  return Canonicalizer(module).run(entry);
}

}  // namespace warpdiff::detail::inline core::ptx
