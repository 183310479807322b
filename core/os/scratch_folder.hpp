#pragma once

#include <filesystem>

namespace warpdiff::detail {

/// A new temporary folder, removed with all that it holds on destruction.
class ScratchFolder {
 public:
  /// Throws Error.
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace warpdiff::detail
