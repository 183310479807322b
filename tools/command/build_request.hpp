#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/os/process.hpp"

namespace warpdiff::detail {

enum class Language { cuda, cpp, c };

struct SourceFile {
  std::filesystem::path path;
  Language language = Language::cuda;
};

/// An nvcc command line, sorted by the step that each part is for. Paths are absolute.
struct BuildRequest {
  std::vector<SourceFile> sources;
  /// As nvcc spells them after "sm_". It may hold "native", or nothing.
  Arguments architectures;
  /// Of -ccbin, or empty.
  std::string host_compiler;
  std::vector<std::filesystem::path> include_folders;
  /// What the compile step takes as NVCC_OPTIONS.
  Arguments nvcc_options;
  /// For g++, both compiling and linking.
  Arguments host_options;
  std::vector<std::filesystem::path> library_folders;
  /// Objects, archives, -l and the linker's options, in the order given.
  Arguments link_inputs;
};

/// Throws Error for a line with no source, or with a file that is not there.
BuildRequest parse_build_request(const Arguments& words);

}  // namespace warpdiff::detail
