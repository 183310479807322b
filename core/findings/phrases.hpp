#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <warpdiff/finding.hpp>

namespace warpdiff::detail::inline core {

/// "1 thread", "2 threads".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// A path without its folders.
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// "(5,0,0)".
std::string coordinates(uint3 index);
/// "block (0,0,0) thread (5,0,0)", or "host".
std::string performer_of(const Access& access);
/// "reverse.cu:8".
std::string short_place(const SourcePlace& place);
/// " at reverse.cu:8", or nothing if the line is not known.
std::string at_line(const SourcePlace& place);
/// "block (0,0,0) thread (5,0,0) at reverse.cu:8".
std::string performer_at_line(const Access& access);

/// The text in double quotes, with quotes, backslashes and control characters escaped.
std::string in_quotes(std::string_view text);

}  // namespace warpdiff::detail::inline core
