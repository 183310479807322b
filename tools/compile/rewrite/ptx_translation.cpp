#include "tools/compile/rewrite/ptx_translation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <vector>

#include <warpdiff/error.hpp>

#include "core/ptx/statement.hpp"

namespace warpdiff::detail::tools {
namespace {

using Spellings = std::map<std::string_view, std::string_view>;

/// Maps an instruction's opcode and modifiers to a C++ function's name and its Form argument.
struct Opcode {
  explicit Opcode(const ptx::Statement& instruction) {
    add(instruction.opcode->text);
    for (const ptx::Token& modifier : instruction.modifiers) {
      std::string_view rest = modifier.text.substr(1);
      add(rest.substr(0, rest.find("::")));
      while (rest.find("::") != std::string_view::npos) {
        rest.remove_prefix(rest.find("::") + 2);
        // The emulator has no clusters, so shared::cta and shared::cluster both mean `shared`.
        if (const auto word = rest.substr(0, rest.find("::")); word != "cta" && word != "cluster") {
          add(word);
        }
      }
    }
  }

  void add(std::string_view word) {
    static const Spellings types = {
        {"b8", "unsigned char"},   {"u8", "unsigned char"},   {"s8", "signed char"},
        {"b16", "unsigned short"}, {"u16", "unsigned short"}, {"s16", "short"},
        {"b32", "unsigned"},       {"u32", "unsigned"},       {"s32", "int"},
        {"b64", "unsigned long"},  {"u64", "unsigned long"},  {"s64", "long"},
        {"f32", "float"},          {"f64", "double"}};
    static const Spellings orders = {{"relaxed", "relaxed"},
                                     {"acquire", "acquire"},
                                     {"release", "release"},
                                     {"acq_rel", "acquire_release"}};
    static const Spellings scopes = {{"cta", "block"}, {"gpu", "device"}, {"sys", "system"}};
    // These modifiers do not change an instruction's result.
    static const std::set<std::string_view> hints = {"global", "ca", "cg", "cs", "cv",
                                                     "lu",     "nc", "wb", "wt"};
    if (types.contains(word)) {
      // A conversion has two types. The first becomes part of the function's name.
      name += type_word.empty() ? "" : fmt::format("_{}", type_word);
      type_word = word;
      type = types.at(word);
    } else if (orders.contains(word)) {
      order = orders.at(word);
    } else if (scopes.contains(word)) {
      scope = scopes.at(word);
    } else if (!hints.contains(word)) {
      name += fmt::format("_{}", word);
    }
  }

  [[nodiscard]] std::string function() const {
    return fmt::format(
        "{0}::{1}<{0}::Form<{2}, ::warpdiff::detail::MemoryOrder::{3}, "
        "::warpdiff::detail::Scope::{4}, {5}>>",
        instructions_namespace, name, type, order, scope.value_or("device"), scope.has_value());
  }

  std::string name = "ptx";
  std::string_view type_word;
  std::string_view type = "unsigned";
  std::string_view order = "relaxed";
  std::optional<std::string_view> scope;
};

bool is_integer(std::string_view word) {
  const std::size_t prefix = word.starts_with("0x") ? 2 : 0;
  const std::string_view digits = prefix == 0 ? "0123456789" : "0123456789abcdefABCDEF";
  return word.size() > prefix && word.find_first_not_of(digits, prefix) == std::string_view::npos;
}

/// Translates the statements of one asm template.
class TemplateTranslator {
 public:
  TemplateTranslator(const PtxTranslator& translator, std::size_t operand_count)
      : translator_(translator) {
    for (std::size_t operand = 0; operand < operand_count; ++operand) {
      registers_.insert(std::to_string(operand));
    }
    declare("_");  // PTX's sink, for a result that is not wanted.
  }

  /// Appends the statement's C++ to the code. Returns false if the statement cannot be translated.
  bool add(const ptx::Statement& statement) {
    switch (statement.kind) {
      case ptx::StatementKind::instruction:
        return add_instruction(statement);
      case ptx::StatementKind::declaration:  // Only `.reg .type name`.
        return statement.tokens.size() == 3 && statement.tokens[0].is(".reg") &&
               statement.tokens[2].is_word() && declare(bare_name(statement.tokens[2]));
      default:
        return statement.kind == ptx::StatementKind::open_scope ||
               statement.kind == ptx::StatementKind::close_scope;
    }
  }

  [[nodiscard]] const std::string& code() const { return code_; }

 private:
  static std::string bare_name(const ptx::Token& word) {
    return std::string(word.text.substr(word.text.starts_with('%') ? 1 : 0));
  }

  /// Declares a register. Returns false if the name is declared already.
  bool declare(const std::string& name) {
    code_ += fmt::format("{}::Register {} = 0; ", instructions_namespace, register_variable(name));
    return registers_.insert(name).second;
  }

  /// The C++ for an integer, a register, or a special register such as %laneid.
  [[nodiscard]] std::optional<std::string> value_of(const ptx::Token& token) const {
    const std::string name = bare_name(token);
    if (is_integer(token.text)) {
      return name;
    }
    if (registers_.contains(name)) {
      return register_variable(name);
    }
    if (translator_.has_function("ptx_register_" + name, 0)) {
      return fmt::format("{}::ptx_register_{}()", instructions_namespace, name);
    }
    return std::nullopt;
  }

  /// Each element of a vector, a pair or an address becomes an argument of its own.
  bool add_arguments(const ptx::Operand& operand, std::vector<std::string>& arguments) const {
    if (operand.tokens.size() == 1) {
      const std::optional<std::string> value = value_of(operand.tokens.front());
      arguments.push_back(value.value_or(""));
      return value.has_value();
    }
    const auto add = [&](const ptx::Operand& element) { return add_arguments(element, arguments); };
    return operand.kind != ptx::Operand::Kind::expression &&
           operand.kind != ptx::Operand::Kind::list && std::ranges::all_of(operand.elements(), add);
  }

  bool add_instruction(const ptx::Statement& instruction) {
    if (const ptx::Tokens guard = instruction.guard; !guard.empty()) {
      const std::optional<std::string> predicate = value_of(guard.back());
      const bool is_negated = guard.size() == 3 && guard[1].is("!");
      if (!predicate || !guard[0].is("@") || (guard.size() != 2 && !is_negated)) {
        return false;
      }
      code_ += fmt::format("if ({} {} 0) ", *predicate, is_negated ? "==" : "!=");
    }
    Opcode opcode(instruction);
    std::vector<std::string> arguments;
    for (const ptx::Operand& operand : instruction.operands) {
      if (operand.kind == ptx::Operand::Kind::vector && opcode.name == "ptx_mov") {
        opcode.name += arguments.empty() ? "_unpack" : "_pack";
      }
      if (!add_arguments(operand, arguments)) {
        return false;
      }
    }
    code_ += fmt::format("{}({}); ", opcode.function(), fmt::join(arguments, ", "));
    return translator_.has_function(opcode.name, arguments.size());
  }

  const PtxTranslator& translator_;
  std::set<std::string> registers_;
  std::string code_;
};

std::size_t parameter_count(const Source& source, TokenIndex open) {
  std::size_t count = source[open + 1] == ")" ? 0 : 1;
  for (TokenIndex index = open; index < source.partner(open); ++index) {
    count += source[index] == "," ? 1 : 0;
  }
  return count;
}

}  // namespace

std::string register_variable(std::string_view name) {
  return fmt::format("__warpdiff_register_{}", name);
}

PtxTranslator::PtxTranslator(const Source& source) {
  for (TokenIndex index = 0; index < source.size(); ++index) {
    if (source[index].starts_with("ptx_") && source[index + 1] == "(" &&
        source.origin(index) == Origin::warpdiff) {
      functions_.emplace(source[index], parameter_count(source, index + 1));
    }
  }
}

std::optional<std::string> PtxTranslator::translate(std::string_view text,
                                                    std::size_t operand_count) const {
  TemplateTranslator translator(*this, operand_count);
  // A template may leave out its last semicolon, and writes `%%` for `%`.
  const std::string terminated = std::string(text) + "\n;";
  try {
    std::vector<ptx::Token> tokens = ptx::tokenize(terminated);
    std::erase_if(tokens, [](const ptx::Token& token) { return token.is("%"); });
    for (ptx::Tokens rest = tokens; !rest.empty();) {
      if (rest.front().is(";")) {
        rest = rest.subspan(1);
      } else if (!translator.add(ptx::take_statement(rest))) {
        return std::nullopt;
      }
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return translator.code();
}

}  // namespace warpdiff::detail::tools
