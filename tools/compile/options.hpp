#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/process.hpp"

namespace warpdiff::detail {

/// A compiler option with its value, however the two were spelt.
struct Option {
  /// The short name if it is an option that warpdiff knows, else the whole word.
  std::string name;
  std::string value;
  /// As the compiler is to be given it.
  Arguments words;
  bool is_known = false;

  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> names) const;
};

// As in CMake, an argument that starts with "SHELL:" holds several, split as a shell would.
std::vector<Option> parse_gcc_options(const Arguments& arguments);
std::vector<Option> parse_nvcc_options(const Arguments& arguments);
/// Those in the value of nvcc's -Xcompiler, which are split at commas too.
std::vector<Option> parse_forwarded_options(std::string value);

}  // namespace warpdiff::detail
