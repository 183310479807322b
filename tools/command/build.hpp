#pragma once

// How `warpdiff run` builds a program: it parses nvcc's command line, finds the tools, and then
// compiles and links whatever the cache lacks.

#include <filesystem>
#include <string>
#include <vector>

#include "core/os/process.hpp"
#include "tools/command/toolchain.hpp"
#include "tools/compile/settings.hpp"

namespace warpdiff::detail {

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

}  // namespace warpdiff::detail
