#pragma once

// How `warpdiff run` builds a program: it parses nvcc's command line, finds the tools, and then
// compiles and links whatever the cache lacks.

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/files.hpp"
#include "tools/command/toolchain.hpp"
#include "tools/compile/compile.hpp"

namespace warpdiff::detail::tools {

/// The same default as warpdiff_add_test's, so that the two can share recordings.
inline constexpr const char* default_architecture = "80";

struct SourceFile {
  std::filesystem::path path;
  Language language = Language::cuda;
};

/// A parsed nvcc command line. Paths are absolute.
struct BuildRequest {
  std::vector<SourceFile> sources;
  /// Names as nvcc spells them after "sm_", or "native". Empty for the default.
  Arguments architectures;
  SortedOptions options;
};

/// Throws Error if the command line has no source, or names a file that does not exist.
BuildRequest parse_build_request(const Arguments& words);

/// The program's default folder of recordings, which lies beside its first source.
inline std::filesystem::path recordings_of(const BuildRequest& request) {
  return request.sources.front().path.parent_path() / "recordings";
}

/// Builds whatever is not in the cache, prints the compilers' warnings, and returns the program's
/// path. `emulator` is the build mode: checked, debug or fast. Throws Error or ToolFailure.
std::filesystem::path build_program(const BuildRequest& request, const std::string& emulator,
                                    const Installation& installation);

/// Returns $XDG_CACHE_HOME/warpdiff, else ~/.cache/warpdiff, else a folder among the temporary
/// files. Creates the folder if it is missing. Throws Error.
std::filesystem::path cache_folder();

/// The cache folder in which one source is compiled or one program is linked, and a lock that keeps
/// other processes out.
struct CacheEntry {
  std::filesystem::path folder;
  FileDescriptor lock;
};

/// `key` is everything that determines the build, except for the contents of files. Creating a new
/// entry also removes the entries that have not been used for a month.
CacheEntry lock_cache_entry(std::string_view key);

/// The files that a build step read and wrote. An input may also be a file whose absence mattered.
struct StepFiles {
  std::set<std::string> inputs;
  std::set<std::string> outputs;
};

/// Calls `step`, unless all the files that it returned last time are unchanged. Creates `folder`,
/// and keeps the list of those files there. If the step throws, the folder is removed.
void run_if_changed(const std::filesystem::path& folder, const std::function<StepFiles()>& step);

}  // namespace warpdiff::detail::tools
