#include "core/ptx/statement.hpp"

#include <algorithm>
#include <array>

namespace warpdiff::detail::inline core::ptx {
namespace {

/// A part of a type. The size of `.v4 .f32` is the product of its parts' factors.
struct TypePart {
  std::string_view name;
  std::size_t factor;
};

constexpr auto type_parts = std::to_array<TypePart>({
    {".b8", 1},    {".s8", 1},     {".u8", 1},  {".b16", 2}, {".s16", 2}, {".u16", 2},
    {".f16", 2},   {".bf16", 2},   {".b32", 4}, {".s32", 4}, {".u32", 4}, {".f32", 4},
    {".f16x2", 4}, {".bf16x2", 4}, {".b64", 8}, {".s64", 8}, {".u64", 8}, {".f64", 8},
    {".b128", 16}, {".v2", 2},     {".v4", 4},  {".v8", 8},
});

/// The product of the extents in `[2][3]`, at the start of `tokens`.
std::size_t element_count(Tokens tokens) {
  std::size_t count = 1;
  while (tokens.size() >= 2 && tokens[0].is("[")) {
    if (tokens[1].is("]")) {
      return 0;
    }
    count *= integer_value(tokens[1]);
    tokens = tokens.subspan(std::min<std::size_t>(3, tokens.size()));
  }
  return count;
}

Operand::Kind kind_of(Tokens tokens) {
  const Token& first = tokens.front();
  if (tokens.size() == 1 && (first.is_word() || first.kind == TokenKind::number)) {
    return first.is_word() ? Operand::Kind::name : Operand::Kind::number;
  }
  if (first.is("[") && tokens.back().is("]") && tokens.size() > 2) {
    return Operand::Kind::address;
  }
  if (first.is("{") && tokens.back().is("}")) {
    return Operand::Kind::vector;
  }
  if (first.is("(") && tokens.back().is(")")) {
    return Operand::Kind::list;
  }
  return tokens.size() == 3 && tokens[1].is("|") ? Operand::Kind::pair : Operand::Kind::expression;
}

std::vector<Operand> parse_operands(Tokens tokens) {
  std::vector<Operand> operands;
  for (const Tokens part : split_at_commas(tokens)) {
    if (part.empty()) {
      throw_syntax_error(tokens.front().line, "an operand is missing");
    }
    operands.push_back({kind_of(part), part});
  }
  return operands;
}

Statement parse_instruction(Tokens tokens) {
  auto opcode = std::ranges::find_if(tokens, &Token::is_word);
  if (tokens.front().is("@") && opcode != tokens.end()) {
    ++opcode;
  }
  if (opcode == tokens.end() || !opcode->is_word()) {
    throw_syntax_error(tokens.front().line, "an instruction has no opcode");
  }
  const auto first_operand = std::find_if(opcode + 1, tokens.end(), [](const Token& token) {
    return token.kind != TokenKind::directive;
  });
  return {.tokens = tokens,
          .guard = {tokens.begin(), opcode},
          .opcode = &*opcode,
          .modifiers = {opcode + 1, first_operand},
          .operands = parse_operands({first_operand, tokens.end()})};
}

}  // namespace

std::vector<Operand> Operand::elements() const {
  if (kind == Kind::pair) {
    return {{kind_of(tokens.first(1)), tokens.first(1)}, {kind_of(tokens.last(1)), tokens.last(1)}};
  }
  const bool has_brackets = kind == Kind::address || kind == Kind::vector || kind == Kind::list;
  return parse_operands(has_brackets ? tokens.subspan(1, tokens.size() - 2) : Tokens());
}

std::optional<AddressParts> Operand::address_parts() const {
  if (kind != Kind::address) {
    return std::nullopt;
  }
  AddressParts parts{.offset = tokens.subspan(1, tokens.size() - 2)};
  if (parts.offset.front().is_word()) {
    parts = {parts.offset.front().text, parts.offset.subspan(1)};
    if (!parts.offset.empty() && !parts.offset.front().is("+") && !parts.offset.front().is("-")) {
      return std::nullopt;
    }
  }
  return std::ranges::none_of(parts.offset, &Token::is_word) ? std::optional(parts) : std::nullopt;
}

bool Statement::has_any_modifier(Spellings names) const {
  return std::ranges::any_of(modifiers, [&](const Token& token) { return token.is_any(names); });
}

Statement take_statement(Tokens& rest) {
  const Token& first = rest.front();
  const Tokens first_alone = rest.first(1);
  if (first.is("{") || first.is("}")) {
    rest = rest.subspan(1);
    return {first.is("{") ? StatementKind::open_scope : StatementKind::close_scope, first_alone};
  }
  if (first.is_word() && rest.size() > 1 && rest[1].is(":")) {
    rest = rest.subspan(2);
    return {StatementKind::label, first_alone};
  }
  if (is_line_directive(first)) {
    return {StatementKind::directive, take_line(rest)};
  }
  const Tokens tokens = take_until(rest, ";");
  if (is_state_space(first) || is_linkage(first)) {
    return {.kind = StatementKind::declaration,
            .tokens = tokens,
            .declared = parse_declaration(tokens)};
  }
  if (first.kind == TokenKind::directive) {
    return {StatementKind::directive, tokens};
  }
  return parse_instruction(tokens);
}

std::vector<Variable> parse_declaration(Tokens declaration) {
  const auto first_name = std::ranges::find_if(declaration, &Token::is_word);
  const Tokens specifiers(declaration.begin(), first_name);
  const auto space = std::ranges::find_if(specifiers, is_state_space);
  if (first_name == declaration.end() || space == specifiers.end()) {
    throw_syntax_error(declaration.front().line, "a declaration needs a state space and a name");
  }

  std::vector<Variable> variables;
  for (const Tokens declarator : split_at_commas({first_name, declaration.end()})) {
    if (declarator.empty() || !declarator.front().is_word()) {
      throw_syntax_error(declaration.front().line, "a comma is not followed by a name");
    }
    const Tokens after_name = declarator.subspan(1);
    variables.push_back({.name = declarator.front().text,
                         .space = space->text,
                         .size = type_size(specifiers) * element_count(after_name),
                         .holds_addresses = std::ranges::any_of(after_name, &Token::is_word),
                         .declaration = declaration});
  }
  return variables;
}

std::string line_of(const Statement& statement) {
  const std::string text(text_of(statement.tokens));
  if (statement.kind == StatementKind::label) {
    return text + ":\n";
  }
  const bool is_brace =
      statement.kind == StatementKind::open_scope || statement.kind == StatementKind::close_scope;
  return text + (is_brace || is_line_directive(statement.tokens.front()) ? "\n" : ";\n");
}

std::size_t type_size(Tokens specifiers) {
  std::size_t size = 0;
  for (const Token& token : specifiers) {
    const auto* part = std::ranges::find(type_parts, token.text, &TypePart::name);
    if (part != type_parts.end()) {
      size = std::max<std::size_t>(size, 1) * part->factor;
    }
  }
  return size;
}

bool is_state_space(const Token& token) {
  const Token unqualified{.text = token.text.substr(0, token.text.find("::"))};
  return unqualified.is_any({".const", ".global", ".local", ".param", ".reg", ".shared", ".tex"});
}

bool is_linkage(const Token& token) {
  return token.is_any({".visible", ".extern", ".weak", ".common"});
}

bool is_line_directive(const Token& token) {
  return token.is_any({".version", ".target", ".address_size", ".file", ".loc"});
}

}  // namespace warpdiff::detail::inline core::ptx
