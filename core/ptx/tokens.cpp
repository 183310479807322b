#include "core/ptx/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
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

class Scanner {
 public:
  explicit Scanner(std::string_view source) : rest_(source) {}

  std::vector<Token> scan() {
    std::vector<Token> tokens;
    while (!rest_.empty()) {
      if (const std::size_t blank = blank_length(); blank != 0) {
        take(blank);
      } else {
        tokens.push_back(take_token());
      }
    }
    return tokens;
  }

 private:
  [[nodiscard]] char at(std::size_t index) const {
    return index < rest_.size() ? rest_[index] : '\0';
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  /// The length of the white space or comment that comes next, or 0 if a token comes next.
  [[nodiscard]] std::size_t blank_length() const {
    if (rest_.starts_with("//")) {
      return std::min(rest_.find('\n'), rest_.size());
    }
    if (rest_.starts_with("/*")) {
      const std::size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) {
        throw_syntax_error(line_, "a comment does not end");
      }
      return end + 2;
    }
    return is_space(rest_.front()) ? 1 : 0;
  }

  [[nodiscard]] std::size_t word_end(std::size_t index) const {
    while (is_word_character(at(index))) {
      ++index;
    }
    return index;
  }

  [[nodiscard]] std::size_t number_length() const {
    const std::size_t end = word_end(0);
    return at(end) == '.' && is_digit(at(end + 1)) ? word_end(end + 1) : end;
  }

  [[nodiscard]] std::size_t directive_length() const {
    std::size_t end = word_end(1);
    while (at(end) == ':' && at(end + 1) == ':') {
      end = word_end(end + 2);
    }
    return end;
  }

  [[nodiscard]] std::size_t string_length() const {
    for (std::size_t index = 1; index < rest_.size(); ++index) {
      if (rest_[index] == '"') {
        return index + 1;
      }
      if (rest_[index] == '\\') {
        ++index;
      }
    }
    throw_syntax_error(line_, "a string does not end");
  }

  Token take_token() {
    const char first = rest_.front();
    if (first == '"') {
      return take_token(TokenKind::string, string_length());
    }
    if (is_digit(first)) {
      return take_token(TokenKind::number, number_length());
    }
    if (first == '.' && is_word_character(at(1))) {
      return take_token(TokenKind::directive, directive_length());
    }
    if (is_word_character(first) || (first == '%' && is_word_character(at(1)))) {
      return take_token(TokenKind::word, word_end(1));
    }
    return take_token(TokenKind::punctuation, 1);
  }

  Token take_token(TokenKind kind, std::size_t length) {
    const std::size_t line = line_;
    return {kind, take(length), line};
  }

  std::string_view rest_;
  std::size_t line_ = 1;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  return Scanner(source).scan();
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
  const std::size_t value = std::strtoull(text.c_str(), &end, 0);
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
