#pragma once

#include <map>
#include <string>
#include <vector>

#include "emu/engine/mapping.hpp"

namespace warpdiff::detail {

/// The program, or one of its shared libraries.
struct LoadedFile {
  /// Those that are loaded now, the program first.
  static std::vector<LoadedFile> all();

  /// Whether it holds device code that nvcc built.
  [[nodiscard]] bool has_nvcc_kernels() const;
  /// Where its functions lie, by symbol. Empty if it was stripped.
  [[nodiscard]] std::map<std::string, Address> functions() const;

  std::string path;
  /// What the loader added to its addresses.
  Address bias = 0;
  /// Empty if it has no code.
  AddressRange code;
};

}  // namespace warpdiff::detail
