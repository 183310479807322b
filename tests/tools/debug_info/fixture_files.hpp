#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace warpdiff::detail {

inline std::filesystem::path fixture_path(const std::string& name) {
  return std::filesystem::path(FIXTURES) / name;
}

inline std::string fixture_text(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(fixture_path(name)).rdbuf();
  return text.str();
}

}  // namespace warpdiff::detail
