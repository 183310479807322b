#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compile/rewrite/lexer.hpp"

namespace warpdiff::detail {

/// What emu/source/cuda/keywords.hpp expands CUDA's keywords to.
namespace marker {
inline constexpr std::string_view global = "__warpdiff_global__";
inline constexpr std::string_view device = "__warpdiff_device__";
inline constexpr std::string_view host = "__warpdiff_host__";
inline constexpr std::string_view shared = "__warpdiff_shared__";
inline constexpr std::string_view constant = "__warpdiff_constant__";
}  // namespace marker

/// A token's position in a Source.
using TokenIndex = std::size_t;
/// Far enough from both ends that its neighbours are no tokens either.
inline constexpr TokenIndex no_token = std::numeric_limits<TokenIndex>::max() / 2;

enum class Origin : std::uint8_t { user, system, warpdiff };

/// A preprocessed source, as tokens with their brackets matched. An index that is out of range
/// reads as an empty token, so that looking ahead and behind needs no checks.
class Source {
 public:
  /// Files under `own_folders` are warpdiff's. Throws Error if the brackets do not match.
  Source(std::string text, const std::vector<std::filesystem::path>& own_folders);
  // The tokens point into the text.
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t size() const { return lexed_.tokens.size(); }
  std::string_view operator[](TokenIndex index) const {
    return index < size() ? lexed_.tokens[index].text : std::string_view();
  }

  [[nodiscard]] bool is(TokenIndex index, TokenKind kind) const;
  [[nodiscard]] bool is_any(TokenIndex index, std::initializer_list<std::string_view> texts) const;
  [[nodiscard]] bool is_marker(TokenIndex index) const;

  /// The bracket that matches this one; any other token is its own partner.
  [[nodiscard]] TokenIndex partner(TokenIndex index) const;
  /// The next token, passing over all that an opening bracket holds.
  [[nodiscard]] TokenIndex after(TokenIndex index) const;
  /// The innermost opening bracket around a token, or no_token.
  [[nodiscard]] TokenIndex parent(TokenIndex index) const;
  /// The `>` that closes a `<`, or no_token if it cannot be a template's.
  [[nodiscard]] TokenIndex closing_angle(TokenIndex open) const;

  // These take only indices that are in range.
  [[nodiscard]] std::size_t offset(TokenIndex index) const;
  [[nodiscard]] const std::string& file(TokenIndex index) const;
  [[nodiscard]] int line(TokenIndex index) const { return lexed_.tokens[index].line; }
  [[nodiscard]] Origin origin(TokenIndex index) const;
  /// "file:line".
  [[nodiscard]] std::string place(TokenIndex index) const;

  /// Whether a file is one of the system headers, or of warpdiff's own, that were included.
  [[nodiscard]] bool is_library_file(const std::filesystem::path& path) const;

 private:
  void match_brackets();

  std::string text_;
  Lexed lexed_;
  /// By file.
  std::vector<Origin> origins_;
  /// By token.
  std::vector<TokenIndex> partners_;
  std::vector<TokenIndex> parents_;
};

}  // namespace warpdiff::detail
