#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace warpdiff::detail {

enum class TokenKind : std::uint8_t { identifier, number, literal, punctuator };

struct Token {
  /// A view into the text that was lexed. `>>` is two tokens, as it may close two templates.
  std::string_view text;
  /// An index into Lexed::files.
  std::uint32_t file = 0;
  int line = 0;
  TokenKind kind = TokenKind::punctuator;
};

/// A file that a line marker names.
struct NamedFile {
  std::string path;
  bool is_system_header = false;
};

struct Lexed {
  std::vector<Token> tokens;
  std::vector<NamedFile> files;
};

/// Splits the preprocessor's output into tokens, placed by its line markers. Comments and
/// directives give no tokens. Any text is accepted: judging it is the compiler's job.
Lexed lex(std::string_view text);

}  // namespace warpdiff::detail
