#include "tools/compile/rewrite/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <numeric>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::tools {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Sorted by falling length, so that the first match is the longest.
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
    const std::string path = take_file_name(rest);
    enter_file({path, rest.find('3') == std::string_view::npos ? Origin::user : Origin::system});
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

constexpr std::string_view opening_brackets = "([{";
constexpr std::string_view closing_brackets = ")]}";

Origin origin_of(const NamedFile& file, const std::vector<std::filesystem::path>& own_folders) {
  // GCC resolves symbolic links in some headers' paths, so only resolved paths can be compared.
  std::error_code ignored;
  const std::string path = std::filesystem::weakly_canonical(file.path, ignored);
  for (const std::filesystem::path& folder : own_folders) {
    if (path.starts_with(std::filesystem::weakly_canonical(folder, ignored).string() + '/')) {
      return Origin::warpdiff;
    }
  }
  return file.origin;
}

}  // namespace

Lexed lex(std::string_view text) {
  return Lexer(text).run();
}

Source::Source(std::string text, const std::vector<std::filesystem::path>& own_folders)
    : text_(std::move(text)), lexed_(lex(text_)) {
  for (NamedFile& file : lexed_.files) {
    file.origin = origin_of(file, own_folders);
  }
  match_brackets();
}

void Source::match_brackets() {
  partners_.resize(size());
  std::iota(partners_.begin(), partners_.end(), TokenIndex{0});
  parents_.resize(size());
  TokenIndex open = no_token;
  for (TokenIndex index = 0; index < size(); ++index) {
    const char first = (*this)[index].front();
    if (const std::size_t kind = closing_brackets.find(first); kind != std::string_view::npos) {
      if (open == no_token || (*this)[open].front() != opening_brackets[kind]) {
        throw Error(fmt::format("{}: this `{}` closes nothing", place(index), first));
      }
      partners_[open] = index;
      partners_[index] = open;
      open = parents_[open];
    }
    parents_[index] = open;
    if (opening_brackets.find(first) != std::string_view::npos) {
      open = index;
    }
  }
  if (open != no_token) {
    throw Error(fmt::format("{}: this `{}` is never closed", place(open), (*this)[open]));
  }
}

bool Source::is_any(TokenIndex index, std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, (*this)[index]) != texts.end();
}

bool Source::is_marker(TokenIndex index) const {
  return is_any(index,
                {marker::global, marker::device, marker::host, marker::shared, marker::constant});
}

TokenIndex Source::after(TokenIndex index) const {
  return std::max(index, partner(index)) + 1;
}

TokenIndex Source::closing_angle(TokenIndex open) const {
  int depth = 1;
  for (TokenIndex index = open + 1; index < size(); index = after(index)) {
    const std::string_view text = (*this)[index];
    const bool is_body = text == "{" && !is_any(after(index), {">", ",", "&&", "||", ".", "("});
    if (is_body || text == ";" || partner(index) < index) {
      break;
    }
    if (text == "<" && is(index - 1, TokenKind::identifier)) {
      ++depth;
    } else if (text == ">" && --depth == 0) {
      return index;
    }
  }
  return no_token;
}

std::string Source::place(TokenIndex index) const {
  return fmt::format("{}:{}", file(index), line(index));
}

std::vector<std::string> Source::users_files() const {
  std::vector<std::string> paths;
  for (const NamedFile& file : lexed_.files) {
    // A library header may also have been included under another name, as if it were the user's.
    const auto is_library_twin = [&](const NamedFile& other) {
      std::error_code ignored;
      return other.origin != Origin::user &&
             std::filesystem::equivalent(file.path, other.path, ignored);
    };
    // A #line directive may name a file that does not exist.
    if (file.origin == Origin::user && std::filesystem::is_regular_file(file.path) &&
        std::ranges::none_of(lexed_.files, is_library_twin)) {
      paths.push_back(file.path);
    }
  }
  return paths;
}

void Edits::insert_before(TokenIndex index, std::string_view text) {
  edits_[index].before.append(text).append(" ");
}

void Edits::insert_after(TokenIndex index, std::string_view text) {
  edits_[index].after.append(" ").append(text);
}

void Edits::replace(TokenIndex index, std::string text) {
  text.append(std::ranges::count(source_[index], '\n'), '\n');
  edits_[index].replacement = std::move(text);
}

void Edits::erase(TokenIndex first, TokenIndex last) {
  for (TokenIndex index = first; index <= last; ++index) {
    edits_.erase(index);
    replace(index, " ");
  }
}

bool Edits::is_replaced(TokenIndex index) const {
  const auto found = edits_.find(index);
  return found != edits_.end() && found->second.replacement.has_value();
}

std::string Edits::apply() const {
  return apply(0, 0, source_.text().size());
}

std::string Edits::apply(TokenIndex first, std::size_t begin, std::size_t end) const {
  std::string result;
  for (auto entry = edits_.lower_bound(first); entry != edits_.end(); ++entry) {
    const auto& [index, edit] = *entry;
    if (index >= source_.size() || source_.offset(index) >= end) {
      break;
    }
    result.append(source_.text(), begin, source_.offset(index) - begin);
    result += edit.before;
    result += edit.replacement ? *edit.replacement : source_[index];
    result += edit.after;
    begin = source_.offset(index) + source_[index].size();
  }
  return result.append(source_.text(), begin, end - begin);
}

int Edits::column(TokenIndex index) const {
  const std::size_t offset = source_.offset(index);
  // On the first line rfind gives npos, and npos + 1 is 0.
  const std::size_t line_start = source_.text().rfind('\n', offset) + 1;
  TokenIndex first = index;
  while (first > 0 && source_.offset(first) > line_start) {
    --first;
  }
  std::string before = apply(first, std::min(line_start, source_.offset(first)), offset);
  if (const auto own = edits_.find(index); own != edits_.end()) {
    before += own->second.before;
  }
  return static_cast<int>(before.size() - (before.rfind('\n') + 1)) + 1;
}

}  // namespace warpdiff::detail::tools
