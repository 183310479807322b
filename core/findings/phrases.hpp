#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warpdiff::detail {

/// "1 thread", "2 threads".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// A path without its folders.
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace warpdiff::detail
