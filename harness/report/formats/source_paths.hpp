#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace warpdiff::detail {

/// Makes the paths of source files relative to their repository.
class SourcePaths {
 public:
  /// With an empty `root`, each file takes the first of these that holds it: the working folder's
  /// git repository, its own, and the working folder.
  explicit SourcePaths(const std::filesystem::path& root);

  /// Absolute for a file that lies outside the root.
  const std::filesystem::path& operator()(const std::string& file);

 private:
  [[nodiscard]] std::filesystem::path resolve(const std::filesystem::path& file) const;

  std::filesystem::path root_;
  std::map<std::string, std::filesystem::path> known_;
};

}  // namespace warpdiff::detail
