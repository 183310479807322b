#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "tools/compile/rewrite/source.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The longest come first, so that the first match is the longest match.
constexpr std::array<std::string_view, 23> long_punctuators = {
    "...", "<<=", "<=>", "->*", "::", "->", "<<", "<=", ">=", "==", "!=", "&&",
    "||",  "++",  "--",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^="};

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/// Non-ASCII letters in identifiers appear as UTF-8, or as \U escapes.
bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$' ||
         c == '\\' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v';
}

bool is_encoding_prefix(std::string_view word) {
  return word.empty() || word == "L" || word == "u" || word == "U" || word == "u8";
}

/// Takes a line marker's file name off the front of `rest`, which starts after the opening quote.
std::string take_file_name(std::string_view& rest) {
  std::string name;
  while (!rest.empty() && rest.front() != '"') {
    if (rest.front() == '\\' && rest.size() > 1) {
      rest.remove_prefix(1);
    }
    name += rest.front();
    rest.remove_prefix(1);
  }
  return name;
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { enter_file({}); }

  Lexed run() && {
    if (text_.starts_with(byte_order_mark)) {
      position_ = byte_order_mark.size();
    }
    while (position_ < text_.size()) {
      if (!skip_trivia()) {
        read_token();
      }
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }

  /// Moves past the next `terminator`, or to the end, and counts the lines on the way.
  void skip_through(std::string_view terminator) {
    const std::size_t found = text_.find(terminator, position_);
    const std::size_t end =
        found == std::string_view::npos ? text_.size() : found + terminator.size();
    line_ += static_cast<int>(std::ranges::count(text_.substr(position_, end - position_), '\n'));
    position_ = end;
  }

  std::string_view take_rest_of_line() {
    const std::size_t begin = position_;
    position_ = std::min(text_.find('\n', position_), text_.size());
    return text_.substr(begin, position_ - begin);
  }

  bool skip_trivia() {
    const char c = peek();
    if (c == '\n') {
      ++position_;
      ++line_;
      at_line_start_ = true;
    } else if (is_blank(c)) {
      ++position_;
    } else if (c == '#' && at_line_start_) {
      read_directive(take_rest_of_line());
    } else if (c == '/' && peek(1) == '/') {
      take_rest_of_line();
    } else if (c == '/' && peek(1) == '*') {
      position_ += 2;
      skip_through("*/");
    } else {
      return false;
    }
    return true;
  }

  /// A line marker is `# LINE "FILE" FLAGS`, where flag 3 means a system header.
  void read_directive(std::string_view directive) {
    const std::size_t quote = directive.find('"');
    if (!directive.starts_with("# ") || quote == std::string_view::npos) {
      return;
    }
    int next_line = 0;
    if (std::from_chars(&directive[2], &directive[quote], next_line).ec != std::errc{}) {
      return;
    }
    std::string_view rest = directive.substr(quote + 1);
    NamedFile file{take_file_name(rest)};
    file.is_system_header = rest.find('3') != std::string_view::npos;
    enter_file(file);
    line_ = next_line - 1;
  }

  /// Only a file's first line marker says whether it is a system header. Later markers also set
  /// that flag around expansions of system macros.
  void enter_file(const NamedFile& file) {
    const auto [entry, is_new] = file_indices_.try_emplace(file.path, result_.files.size());
    if (is_new) {
      result_.files.push_back(file);
    }
    file_ = entry->second;
  }

  void read_token() {
    const std::size_t begin = position_;
    Token token{.file = file_, .line = line_};
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      skip_number();
      token.kind = TokenKind::number;
    } else if (is_word_character(peek()) || peek() == '"' || peek() == '\'') {
      token.kind = skip_word_or_literal();
    } else {
      skip_punctuator();
    }
    token.text = text_.substr(begin, position_ - begin);
    result_.tokens.push_back(token);
    at_line_start_ = false;
  }

  void skip_number() {
    while (true) {
      const char c = peek();
      const bool is_exponent = c == 'e' || c == 'E' || c == 'p' || c == 'P';
      const bool is_separator = c == '\'' && is_word_character(peek(1));
      if (is_separator || (is_exponent && (peek(1) == '+' || peek(1) == '-'))) {
        position_ += 2;
      } else if (is_word_character(c) || c == '.') {
        ++position_;
      } else {
        return;
      }
    }
  }

  std::string_view take_word() {
    const std::size_t begin = position_;
    while (is_word_character(peek())) {
      ++position_;
    }
    return text_.substr(begin, position_ - begin);
  }

  TokenKind skip_word_or_literal() {
    const std::string_view word = take_word();
    if (peek() == '"' && word.ends_with('R') &&
        is_encoding_prefix(word.substr(0, word.size() - 1))) {
      skip_raw_string();
    } else if ((peek() == '"' || peek() == '\'') && is_encoding_prefix(word)) {
      skip_quoted();
    } else {
      return TokenKind::identifier;
    }
    take_word();  // The suffix of a user-defined literal.
    return TokenKind::literal;
  }

  void skip_raw_string() {
    const std::size_t delimiter = position_ + 1;
    skip_through("(");
    std::string terminator = ")";
    terminator += text_.substr(delimiter, position_ - delimiter);
    terminator.back() = '"';
    skip_through(terminator);
  }

  /// An unterminated literal ends with its line.
  void skip_quoted() {
    const char quote = text_[position_++];
    while (position_ < text_.size() && peek() != '\n') {
      const char c = text_[position_++];
      if (c == quote) {
        return;
      }
      if (c == '\\' && position_ < text_.size() && peek() != '\n') {
        ++position_;
      }
    }
  }

  void skip_punctuator() {
    const std::string_view rest = text_.substr(position_);
    for (const std::string_view punctuator : long_punctuators) {
      if (punctuator.front() == rest.front() && rest.starts_with(punctuator)) {
        position_ += punctuator.size();
        return;
      }
    }
    ++position_;
  }

  std::string_view text_;
  std::size_t position_ = 0;
  std::uint32_t file_ = 0;
  int line_ = 1;
  bool at_line_start_ = true;
  std::map<std::string, std::uint32_t> file_indices_;
  Lexed result_;
};

}  // namespace

Lexed lex(std::string_view text) {
  return Lexer(text).run();
}

}  // namespace warpdiff::detail
