#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace warpdiff::detail::harness {

/// Writes \xNN in place of each byte that is not valid UTF-8, or that is part of a character which
/// could control a terminal, end the line or reorder it.
std::string printable(std::string_view text);

/// Printable text that XML and HTML read as text, in an element or a quoted attribute.
std::string markup(std::string_view text);

/// Percent-encodes a path for use in a URI.
std::string percent_encoded(std::string_view path);

std::string replaced(std::string_view text, std::string_view from, std::string_view to);

/// The number of characters in text that is valid UTF-8.
std::size_t character_count(std::string_view text);

/// One printable word that a shell reads as exactly `text`.
std::string shell_word(std::string_view text);

}  // namespace warpdiff::detail::harness
