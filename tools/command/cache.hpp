#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "core/os/files.hpp"

namespace warpdiff::detail {

/// Returns $XDG_CACHE_HOME/warpdiff, else ~/.cache/warpdiff, else a folder among the temporary
/// files. Creates the folder if it is missing. Throws Error.
std::filesystem::path cache_folder();

/// The cache folder in which one program is built. It is locked against other processes while this
/// object lives.
class CacheEntry {
 public:
  /// `key` is everything that determines the build, except for the contents of files. Creating a
  /// new entry also removes the entries that have not been used for a month.
  explicit CacheEntry(std::string_view key);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  FileDescriptor lock_;
};

/// The files that a build step read and wrote. An input may also be a file whose absence mattered.
struct StepFiles {
  std::set<std::string> inputs;
  std::set<std::string> outputs;
};

/// Calls `step`, unless all the files that it returned last time are unchanged. Creates `folder`,
/// and keeps the list of those files there.
void run_if_changed(const std::filesystem::path& folder, const std::function<StepFiles()>& step);

}  // namespace warpdiff::detail
