#include "harness/report/escaping.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace warpdiff::detail::harness {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t bytes = 0;
};

struct CodeRange {
  char32_t first = 0;
  char32_t last = 0;
};

constexpr auto unprintable_codes = std::to_array<CodeRange>({
    {0x00, 0x1f},            // ASCII controls.
    {0x7f, 0x9f},            // Delete, and the 8-bit controls.
    {0x200e, 0x200f},        // Direction marks.
    {0x2028, 0x202e},        // Line separators and direction overrides.
    {0x2066, 0x2069},        // Direction isolates.
    {0xd800, 0xdfff},        // Surrogates.
    {0xfffe, 0xffff},        // Not allowed in XML.
    {0x110000, 0xffffffff},  // Beyond Unicode.
});

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
}

/// Nothing if `text` does not start with a well-formed UTF-8 sequence.
std::optional<Character> first_character(std::string_view text) {
  constexpr std::array<char32_t, 5> least_code_by_length{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t length = std::countl_one(lead);
  if (length == 0) {
    return Character{lead, 1};
  }
  if (length == 1 || length >= least_code_by_length.size() || length > text.size()) {
    return std::nullopt;
  }
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation(byte)) {
      return std::nullopt;
    }
    code = code << 6 | (static_cast<unsigned char>(byte) & 0x3fU);
  }
  if (code < least_code_by_length[length]) {
    return std::nullopt;
  }
  return Character{code, length};
}

bool is_printable(char32_t code) {
  return std::ranges::none_of(unprintable_codes, [code](CodeRange range) {
    return range.first <= code && code <= range.last;
  });
}

bool is_alphanumeric_or(char c, std::string_view others) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         others.find(c) != std::string_view::npos;
}

bool means_itself_to_a_shell(char c) {
  return is_alphanumeric_or(c, "_-+./:,@");
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    if (character && is_printable(character->code)) {
      result += text.substr(0, character->bytes);
      text.remove_prefix(character->bytes);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string markup(std::string_view text) {
  const std::string plain = replaced(printable(text), "&", "&amp;");
  return replaced(replaced(replaced(plain, "<", "&lt;"), ">", "&gt;"), "\"", "&quot;");
}

std::string percent_encoded(std::string_view path) {
  std::string uri;
  for (const char c : path) {
    uri += is_alphanumeric_or(c, "-._~/") ? std::string(1, c)
                                          : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::size_t character_count(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

std::string shell_word(std::string_view text) {
  if (!text.empty() && std::ranges::all_of(text, means_itself_to_a_shell)) {
    return std::string(text);
  }
  if (printable(text) == text) {
    return "'" + replaced(text, "'", R"('\'')") + "'";
  }
  // Only within $'...' does a shell turn \xNN back into a byte.
  return "$'" + printable(replaced(replaced(text, "\\", R"(\\)"), "'", R"(\')")) + "'";
}

}  // namespace warpdiff::detail::harness
