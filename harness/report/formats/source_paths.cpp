#include "harness/report/formats.hpp"

#include <vector>

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;

/// The git work tree that holds the path. Empty if there is none.
fs::path repository_around(fs::path path) {
  std::error_code ignored;
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (fs::exists(path / ".git", ignored)) {
      return path;
    }
  }
  return {};
}

/// Resolves symbolic links. The path need not exist on this machine.
fs::path without_links(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

}  // namespace

SourcePaths::SourcePaths(const fs::path& root)
    : root_(root.empty() ? root : fs::absolute(root).lexically_normal()) {}

const fs::path& SourcePaths::operator()(const std::string& file) {
  const auto [entry, is_new] = known_.try_emplace(file);
  if (is_new) {
    entry->second = resolve(fs::path(file).lexically_normal());
  }
  return entry->second;
}

fs::path SourcePaths::resolve(const fs::path& file) const {
  if (file.is_relative()) {
    return file;
  }
  const fs::path here = fs::current_path();
  const std::vector<fs::path> roots =
      root_.empty() ? std::vector{repository_around(here), repository_around(file), here}
                    : std::vector{root_};
  for (const fs::path& root : roots) {
    for (const fs::path& within : {file.lexically_relative(root),
                                   without_links(file).lexically_relative(without_links(root))}) {
      if (!root.empty() && !within.empty() && *within.begin() != "..") {
        return within;
      }
    }
  }
  return file;
}

}  // namespace warpdiff::detail::harness
