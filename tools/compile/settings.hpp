#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/image.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::tools {

struct Architecture {
  /// Compute capability as major * 10 + minor.
  int number = 0;
  /// The name as nvcc spells it after "sm_", such as "80" or "90a".
  std::string name;
};

/// How the sources of one target are compiled.
struct Settings {
  std::string cxx;
  std::string nvcc;
  /// The compiler that nvcc preprocesses with.
  std::string nvcc_host_compiler;
  /// A version such as "13.0.88".
  std::string nvcc_version;
  std::string objcopy;
  /// The -isystem options with which g++ finds the toolkit's headers.
  Arguments toolkit_options;
  /// The folder that holds warpdiff/warpdiff.hpp.
  std::filesystem::path public_includes;
  /// The folder that holds emu/source/cuda and device/worker.
  std::filesystem::path support;
  std::string recordings;
  bool host_branches = false;
  BuildMode mode = BuildMode::checked;
  /// True if the options ask for relocatable device code, as -rdc=true does.
  bool relocatable = false;
  /// Sorted by number, without duplicates.
  std::vector<Architecture> architectures;
  /// The whole option, such as "-std=c++17".
  std::string standard;
  /// The options for all passes: -D, -U, -I, -isystem and -include, each joined to its value.
  Arguments preprocessor_options;
  Arguments nvcc_options;
  Arguments host_options;
};

/// Reads the `key=value` lines that warpdiff_add_test writes, and sorts the user's options by the
/// passes that they are for. Relative include folders are taken from the working directory.
/// Throws Error for an option that warpdiff cannot honour.
Settings parse_settings(std::string_view text);

/// The -D options that nvcc adds for the suffix of an architecture such as 90a or 100f.
Arguments suffix_macros(const Architecture& architecture);

}  // namespace warpdiff::detail::tools
