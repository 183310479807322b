#pragma once

#include <filesystem>

namespace warpdiff::detail {

/// Where the rest of warpdiff is, as seen from this command: in its prefix, or in its build tree.
struct Installation {
  std::filesystem::path command;
  std::filesystem::path library;
  /// Holds warpdiff/warpdiff.hpp.
  std::filesystem::path public_includes;
  /// Holds emu/source/cuda and device/worker.
  std::filesystem::path support;
};

/// Throws Error if a part is missing.
Installation find_installation();

}  // namespace warpdiff::detail
