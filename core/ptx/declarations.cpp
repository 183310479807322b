#include "core/ptx/declarations.hpp"

#include <algorithm>
#include <array>

namespace warpdiff::detail::ptx {
namespace {

constexpr std::array<std::string_view, 7> state_spaces{".const", ".global", ".local", ".param",
                                                       ".reg",   ".shared", ".tex"};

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

}  // namespace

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
  const std::string_view unqualified = token.text.substr(0, token.text.find("::"));
  return std::ranges::find(state_spaces, unqualified) != state_spaces.end();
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

}  // namespace warpdiff::detail::ptx
