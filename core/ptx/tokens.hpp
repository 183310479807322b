#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace warpdiff::detail::inline core::ptx {

enum class TokenKind {
  /// An opcode, register, label or symbol: `ld`, `%rd1`, `$L__BB0_2`.
  word,
  /// A directive or a modifier, with its dot: `.entry`, `.u32`, `.shared::cta`.
  directive,
  number,
  /// A string literal. The token's text includes the quotes.
  string,
  /// Any other single character, such as a comma or a bracket.
  punctuation,
};

using Spellings = std::initializer_list<std::string_view>;

struct Token {
  TokenKind kind = TokenKind::punctuation;
  /// A view into the source, so its address also gives the token's position.
  std::string_view text;
  std::size_t line = 0;

  [[nodiscard]] bool is(std::string_view spelling) const { return text == spelling; }
  [[nodiscard]] bool is_any(Spellings spellings) const {
    return std::ranges::find(spellings, text) != spellings.end();
  }
  [[nodiscard]] bool is_word() const { return kind == TokenKind::word; }
};

using Tokens = std::span<const Token>;

/// Drops white space and comments. Throws Error for a string or comment that does not end.
std::vector<Token> tokenize(std::string_view source);

/// The source text from the first token to the last.
std::string_view text_of(Tokens tokens);

/// Splits at the commas that lie outside all brackets. An empty input gives no parts.
std::vector<Tokens> split_at_commas(Tokens tokens);

/// Removes and returns the tokens at the start of `rest` that share a line.
Tokens take_line(Tokens& rest);

/// Removes the tokens up to and including the terminator, and returns those before it. `rest` must
/// not be empty. Throws Error if there is no terminator.
Tokens take_until(Tokens& rest, std::string_view terminator);

/// Throws Error if the token is not an unsigned integer literal.
std::size_t integer_value(const Token& token);

[[noreturn]] void throw_syntax_error(std::size_t line, std::string_view cause);
[[noreturn]] void throw_cut_short(const Token& last);

}  // namespace warpdiff::detail::inline core::ptx
