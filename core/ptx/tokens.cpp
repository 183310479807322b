#include "core/ptx/tokens.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <utility>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::inline core::ptx {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

/// The character at an index, or 0 past the end.
char at(std::string_view text, std::size_t index) {
  return index < text.size() ? text[index] : '\0';
}

/// The length of the white space or comment that starts the text, or 0 if a token starts it.
std::size_t blank_length(std::string_view text, std::size_t line) {
  if (text.starts_with("//")) {
    return std::min(text.find('\n'), text.size());
  }
  if (text.starts_with("/*")) {
    const std::size_t end = text.find("*/", 2);
    if (end == std::string_view::npos) {
      throw_syntax_error(line, "a comment does not end");
    }
    return end + 2;
  }
  return is_space(text.front()) ? 1 : 0;
}

std::size_t word_end(std::string_view text, std::size_t index) {
  while (is_word_character(at(text, index))) {
    ++index;
  }
  return index;
}

std::size_t string_length(std::string_view text, std::size_t line) {
  for (std::size_t index = 1; index < text.size(); index += text[index] == '\\' ? 2 : 1) {
    if (text[index] == '"') {
      return index + 1;
    }
  }
  throw_syntax_error(line, "a string does not end");
}

Token first_token(std::string_view text, std::size_t line) {
  const char first = text.front();
  if (first == '"') {
    return {TokenKind::string, text.substr(0, string_length(text, line)), line};
  }
  if (is_digit(first)) {
    const std::size_t end = word_end(text, 0);
    const bool has_fraction = at(text, end) == '.' && is_digit(at(text, end + 1));
    return {TokenKind::number, text.substr(0, has_fraction ? word_end(text, end + 1) : end), line};
  }
  if (first == '.' && is_word_character(at(text, 1))) {
    std::size_t end = word_end(text, 1);
    while (text.substr(end).starts_with("::")) {
      end = word_end(text, end + 2);
    }
    return {TokenKind::directive, text.substr(0, end), line};
  }
  if (is_word_character(first) || (first == '%' && is_word_character(at(text, 1)))) {
    return {TokenKind::word, text.substr(0, word_end(text, 1)), line};
  }
  return {TokenKind::punctuation, text.substr(0, 1), line};
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  for (std::size_t line = 1; !source.empty();) {
    std::size_t length = blank_length(source, line);
    if (length == 0) {
      length = tokens.emplace_back(first_token(source, line)).text.size();
    }
    line += std::ranges::count(source.substr(0, length), '\n');
    source.remove_prefix(length);
  }
  return tokens;
}

std::string_view text_of(Tokens tokens) {
  if (tokens.empty()) {
    return {};
  }
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

std::vector<Tokens> split_at_commas(Tokens tokens) {
  std::vector<Tokens> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const Token& token = tokens[index];
    if (token.is("(") || token.is("[") || token.is("{")) {
      ++depth;
    } else if (token.is(")") || token.is("]") || token.is("}")) {
      --depth;
    } else if (token.is(",") && depth == 0) {
      parts.push_back(tokens.subspan(start, index - start));
      start = index + 1;
    }
  }
  if (start < tokens.size()) {
    parts.push_back(tokens.subspan(start));
  }
  return parts;
}

Tokens take_line(Tokens& rest) {
  const auto end = std::ranges::find_if(
      rest, [&](const Token& token) { return token.line != rest.front().line; });
  return {std::exchange(rest, {end, rest.end()}).begin(), end};
}

Tokens take_until(Tokens& rest, std::string_view terminator) {
  const auto end = std::ranges::find(rest, terminator, &Token::text);
  if (end == rest.end()) {
    throw_cut_short(rest.back());
  }
  return {std::exchange(rest, {end + 1, rest.end()}).begin(), end};
}

std::size_t integer_value(const Token& token) {
  const std::string text(token.text);
  char* end = nullptr;
  errno = 0;
  const bool is_binary = text.starts_with("0b") || text.starts_with("0B");
  const std::size_t value =
      std::strtoull(text.c_str() + (is_binary ? 2 : 0), &end, is_binary ? 2 : 0);
  const std::string_view suffix(end);
  if (token.kind != TokenKind::number || errno != 0 || !(suffix.empty() || suffix == "U")) {
    throw_syntax_error(token.line, fmt::format("`{}` stands where an integer should", text));
  }
  return value;
}

void throw_syntax_error(std::size_t line, std::string_view cause) {
  throw Error(fmt::format("warpdiff: cannot read line {} of nvcc's PTX: {}", line, cause));
}

void throw_cut_short(const Token& last) {
  throw_syntax_error(last.line, "the text ends in the middle of a statement");
}

}  // namespace warpdiff::detail::inline core::ptx
