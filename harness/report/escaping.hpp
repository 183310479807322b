#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace warpdiff::detail {

/// Spells as \xNN each byte that is not valid UTF-8, or is part of a character that could steer a
/// terminal, end the line or reorder it.
std::string printable(std::string_view text);

/// Printable text that XML and HTML read as text, in an element or a quoted attribute.
std::string markup(std::string_view text);

/// A path as it stands in a URI.
std::string percent_encoded(std::string_view path);

std::string replaced(std::string_view text, std::string_view from, std::string_view to);

/// The characters in valid UTF-8.
std::size_t character_count(std::string_view text);

/// One printable word that a shell reads as exactly `text`.
std::string shell_word(std::string_view text);

}  // namespace warpdiff::detail
