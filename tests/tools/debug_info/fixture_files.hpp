#pragma once

#include <filesystem>
#include <string>

#include "core/os/files.hpp"

namespace warpdiff::detail::tools {

inline std::filesystem::path fixture_path(const std::string& name) {
  return std::filesystem::path(FIXTURES) / name;
}

inline std::string fixture_text(const std::string& name) {
  return read_text(fixture_path(name));
}

}  // namespace warpdiff::detail::tools
