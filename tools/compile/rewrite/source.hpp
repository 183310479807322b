#pragma once

// Preprocessed source text as tokens, and edits to those tokens.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpdiff::detail::tools {

enum class TokenKind : std::uint8_t { identifier, number, literal, punctuator };

struct Token {
  /// A view into the text that was lexed. `>>` is two tokens, because it may close two templates.
  std::string_view text;
  /// An index into Lexed::files.
  std::uint32_t file = 0;
  int line = 0;
  TokenKind kind = TokenKind::punctuator;
};

enum class Origin : std::uint8_t { user, system, warpdiff };

/// A file that a line marker names.
struct NamedFile {
  std::string path;
  Origin origin = Origin::user;
};

struct Lexed {
  std::vector<Token> tokens;
  std::vector<NamedFile> files;
};

/// Splits the preprocessor's output into tokens, whose files and lines come from the line markers.
/// Comments and directives give no tokens. Any text is accepted: errors are left to the compiler.
Lexed lex(std::string_view text);

/// The tokens to which emu/source/cuda/keywords.hpp expands CUDA's keywords.
namespace marker {
inline constexpr std::string_view global = "__warpdiff_global__";
inline constexpr std::string_view device = "__warpdiff_device__";
inline constexpr std::string_view host = "__warpdiff_host__";
inline constexpr std::string_view shared = "__warpdiff_shared__";
inline constexpr std::string_view constant = "__warpdiff_constant__";
}  // namespace marker

/// A token's position in a Source.
using TokenIndex = std::size_t;
/// Stands for "no token". Adding or subtracting a small number still gives an index out of range.
inline constexpr TokenIndex no_token = std::numeric_limits<TokenIndex>::max() / 2;

/// A preprocessed source, as tokens with their brackets matched. An index that is out of range
/// reads as an empty token, so that looking ahead and behind needs no checks.
class Source {
 public:
  /// Files under `own_folders` get Origin::warpdiff. Throws Error if the brackets do not match.
  Source(std::string text, const std::vector<std::filesystem::path>& own_folders);
  // A Source cannot be copied, because its tokens point into its text.
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t size() const { return lexed_.tokens.size(); }
  std::string_view operator[](TokenIndex index) const {
    return index < size() ? lexed_.tokens[index].text : std::string_view();
  }

  [[nodiscard]] bool is(TokenIndex index, TokenKind kind) const {
    return index < size() && lexed_.tokens[index].kind == kind;
  }
  [[nodiscard]] bool is_any(TokenIndex index, std::initializer_list<std::string_view> texts) const;
  [[nodiscard]] bool is_marker(TokenIndex index) const;

  /// The bracket that matches the one at `index`. Any other token is its own partner.
  [[nodiscard]] TokenIndex partner(TokenIndex index) const {
    return index < size() ? partners_[index] : index;
  }
  /// The next token. From an opening bracket, this is the token after the matching closing bracket.
  [[nodiscard]] TokenIndex after(TokenIndex index) const;
  /// The innermost opening bracket around a token, or no_token.
  [[nodiscard]] TokenIndex parent(TokenIndex index) const {
    return index < size() ? parents_[index] : no_token;
  }
  /// The `>` that closes a `<`, or no_token if the `<` cannot open a template argument list.
  [[nodiscard]] TokenIndex closing_angle(TokenIndex open) const;

  // The functions below need an index that is in range.
  [[nodiscard]] std::size_t offset(TokenIndex index) const {
    return lexed_.tokens[index].text.data() - text_.data();
  }
  [[nodiscard]] const std::string& file(TokenIndex index) const {
    return lexed_.files[lexed_.tokens[index].file].path;
  }
  [[nodiscard]] int line(TokenIndex index) const { return lexed_.tokens[index].line; }
  [[nodiscard]] Origin origin(TokenIndex index) const {
    return lexed_.files[lexed_.tokens[index].file].origin;
  }
  /// The token's place, as "file:line".
  [[nodiscard]] std::string place(TokenIndex index) const;

  /// The paths of the user's files that the source is made of.
  [[nodiscard]] std::vector<std::string> users_files() const;

 private:
  void match_brackets();

  std::string text_;
  Lexed lexed_;
  /// partner() and parent() of each token.
  std::vector<TokenIndex> partners_;
  std::vector<TokenIndex> parents_;
};

/// A set of changes to a source's tokens. Inserted text has no line breaks, and removed text leaves
/// its line breaks behind, so every token keeps its line number.
class Edits {
 public:
  explicit Edits(const Source& source) : source_(source) {}

  /// Insertions at one token appear in the order in which they were made.
  void insert_before(TokenIndex index, std::string_view text);
  void insert_after(TokenIndex index, std::string_view text);
  void replace(TokenIndex index, std::string text);
  /// Removes the tokens from `first` to `last` inclusive, and any text that was inserted at them.
  void erase(TokenIndex first, TokenIndex last);
  void erase(TokenIndex index) { erase(index, index); }

  [[nodiscard]] bool is_replaced(TokenIndex index) const;
  /// The edited text.
  [[nodiscard]] std::string apply() const;
  /// The column in bytes, from 1, at which a token starts in the edited text.
  [[nodiscard]] int column(TokenIndex index) const;

 private:
  struct Edit {
    std::string before;
    std::optional<std::string> replacement;
    std::string after;
  };

  /// Applies the edits to the text between the offsets `begin` and `end`. `first` is the first
  /// token in that range.
  [[nodiscard]] std::string apply(TokenIndex first, std::size_t begin, std::size_t end) const;

  const Source& source_;
  std::map<TokenIndex, Edit> edits_;
};

}  // namespace warpdiff::detail::tools
