#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "core/os/files.hpp"

namespace warpdiff::detail {

/// $XDG_CACHE_HOME/warpdiff, else ~/.cache/warpdiff, else a temporary one. It is made if need be.
/// Throws Error.
std::filesystem::path cache_folder();

/// The folder in which one program is built. Other processes wait for it while this lives.
class CacheEntry {
 public:
  /// `recipe` is all that decides how the program is built, but for the contents of files.
  /// A new entry clears out those that have not been used for a month.
  explicit CacheEntry(std::string_view recipe);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  FileDescriptor lock_;
};

/// The files on whose contents, or absence, the result of a step of a build depends.
struct StepFiles {
  std::set<std::string> inputs;
  std::set<std::string> outputs;
};

/// Calls `step`, unless all the files that it gave last time are as it left them. `folder` is made
/// for it, and is where that is remembered.
void run_if_changed(const std::filesystem::path& folder, const std::function<StepFiles()>& step);

}  // namespace warpdiff::detail
