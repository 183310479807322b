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
#include "core/os/process.hpp"
#include "tools/command/toolchain.hpp"
#include "tools/compile/settings.hpp"

namespace warpdiff::detail::tools {

enum class Language { cuda, cpp, c };

struct SourceFile {
  std::filesystem::path path;
  Language language = Language::cuda;
};

/// An nvcc command line, sorted by the build step that each word is for. Paths are absolute.
struct BuildRequest {
  std::vector<SourceFile> sources;
  /// Names as nvcc spells them after "sm_", or "native". Empty for the default.
  Arguments architectures;
  /// The value of -ccbin, or empty.
  std::string host_compiler;
  std::vector<std::filesystem::path> include_folders;
  /// The options that the compile step gets as NVCC_OPTIONS.
  Arguments nvcc_options;
  /// The options for g++, both when it compiles and when it links.
  Arguments host_options;
  std::vector<std::filesystem::path> library_folders;
  /// Objects, archives, -l and the linker's options, in the order given.
  Arguments link_inputs;
};

/// Throws Error if the command line has no source, or names a file that does not exist.
BuildRequest parse_build_request(const Arguments& words);

/// A request, together with this machine's tools and the settings for the compile step.
struct BuildSetup {
  BuildRequest request;
  Installation installation;
  Toolkit toolkit;
  Settings settings;
  /// Everything that determines the build's result, except for the contents of files.
  std::string cache_key;
};

/// `emulator` is the build mode: checked, debug or fast. Throws Error or ToolFailure.
BuildSetup set_up_build(const BuildRequest& request, const std::string& emulator,
                        const Installation& installation);

/// Builds whatever is not in the cache, prints the compilers' warnings, and returns the program's
/// path. Throws Error or ToolFailure.
std::filesystem::path build_program(const BuildSetup& setup);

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

}  // namespace warpdiff::detail::tools
