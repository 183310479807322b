#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace warpdiff::detail::harness {

/// Makes the paths of source files relative to their repository.
class SourcePaths {
 public:
  /// If `root` is empty, each path is made relative to the first of these folders that holds it:
  /// the git work tree of the current folder, the git work tree of the file, and the current
  /// folder.
  explicit SourcePaths(const std::filesystem::path& root);

  /// Absolute for a file that lies outside the root.
  const std::filesystem::path& operator()(const std::string& file);

 private:
  [[nodiscard]] std::filesystem::path resolve(const std::filesystem::path& file) const;

  std::filesystem::path root_;
  std::map<std::string, std::filesystem::path> known_;
};

}  // namespace warpdiff::detail::harness
