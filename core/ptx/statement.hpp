#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ptx/tokens.hpp"

namespace warpdiff::detail::inline core::ptx {

/// A variable, register or parameter.
struct Variable {
  std::string_view name;
  /// The state space, such as ".global" or ".param".
  std::string_view space;
  /// In bytes. 0 for an array of unstated length, and for an opaque type such as .texref.
  std::size_t size = 0;
  /// The variable's initialiser names another symbol.
  bool holds_addresses = false;
  /// The whole declaration, which may declare others too, without the semicolon.
  Tokens declaration;
};

/// The parts of `[base]`, `[base+constant]` or `[constant]`.
struct AddressParts {
  /// A register or variable. Empty if the address is a constant.
  std::string_view base;
  /// A constant expression, which starts with its sign if it follows a base. It may be empty.
  Tokens offset;
};

struct Operand {
  enum class Kind {
    /// A register, variable, function or label, or the sink `_`.
    name,
    number,
    /// A memory operand: `[%rd1+8]`.
    address,
    /// Several registers in braces: `{%f1, %f2}`.
    vector,
    /// A call's results or arguments: `(param0, param1)`.
    list,
    /// Two results: `%r1|%p1`.
    pair,
    /// Anything else, such as `%tid.x`, `!%p1`, `-1` or `table+4`.
    expression,
  };

  Kind kind = Kind::expression;
  /// The operand's tokens. There is at least one.
  Tokens tokens;

  [[nodiscard]] std::string_view text() const { return text_of(tokens); }
  /// The operands inside an address, vector, list or pair. Throws Error if one is missing.
  [[nodiscard]] std::vector<Operand> elements() const;
  /// Splits an address into base and offset. Returns nothing for any other form of operand.
  [[nodiscard]] std::optional<AddressParts> address_parts() const;
};

enum class StatementKind { instruction, declaration, directive, label, open_scope, close_scope };

struct Statement {
  StatementKind kind = StatementKind::instruction;
  /// The tokens without the final semicolon, or without a label's colon. Never empty.
  Tokens tokens;

  // The instruction `@!%p1 ld.global.u32 %r1, [%rd1+8]` has the guard `@!%p1`, the opcode `ld`, the
  // modifiers `.global.u32`, and two operands. Other kinds of statement leave these four empty.
  Tokens guard;
  const Token* opcode = nullptr;
  Tokens modifiers;
  std::vector<Operand> operands;

  /// The variables of a declaration.
  std::vector<Variable> declared;

  [[nodiscard]] bool has_opcode(std::string_view name) const {
    return opcode != nullptr && opcode->is(name);
  }
  [[nodiscard]] bool has_modifier(std::string_view name) const { return has_any_modifier({name}); }
  [[nodiscard]] bool has_any_modifier(Spellings names) const;
  /// A .loc or .file directive, which says where the code came from.
  [[nodiscard]] bool is_source_position() const { return tokens.front().is_any({".loc", ".file"}); }
};

/// Removes the first statement from `rest`, which must not start with a semicolon. Throws Error if
/// the tokens do not form a statement.
Statement take_statement(Tokens& rest);

/// The variables of a declaration such as `.global .align 4 .b8 table[16] = {1, 2}`. There must be
/// at least one token. Throws Error if the tokens declare nothing.
std::vector<Variable> parse_declaration(Tokens declaration);

/// The statement as a line of PTX.
std::string line_of(const Statement& statement);

/// The size of the type that the tokens name, such as `.v4 .f32`. 0 if they name none.
std::size_t type_size(Tokens specifiers);

/// Whether the token is .global, .shared, .reg or another state space.
bool is_state_space(const Token& token);
/// Whether the token is .visible, .extern, .weak or .common.
bool is_linkage(const Token& token);
/// Whether the token starts a directive that ends with its line, and has no semicolon.
bool is_line_directive(const Token& token);

}  // namespace warpdiff::detail::inline core::ptx
