#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compile/options.hpp"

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
  Arguments toolkit_includes;
  /// The folder that holds warpdiff/warpdiff.hpp.
  std::filesystem::path public_includes;
  /// The folder that holds emu/source/cuda and device/worker.
  std::filesystem::path support;
  std::string recordings;
  bool host_branches = false;
  BuildMode mode = BuildMode::checked;
  /// Sorted by number, without duplicates.
  std::vector<Architecture> architectures;
  SortedOptions options;
};

/// The values of a settings file, by key. tools/cmake/compile_step.cmake lists the keys.
using SettingValues = std::map<std::string, Arguments>;

/// Takes the tools, folders, architectures and build mode from `values`. Throws Error.
Settings make_settings(SettingValues values, SortedOptions options);

/// Reads the `key=value` lines that warpdiff_add_test writes. A list repeats its key for each
/// element, and the key `more` names a further file to read. Relative include folders are taken
/// from the working directory. Throws Error for an option that warpdiff cannot honour.
Settings parse_settings(std::string_view text);

/// The -isystem options with which g++ finds the toolkit's headers.
Arguments toolkit_options(const Settings& settings);

/// The -D options that nvcc adds for the suffix of an architecture such as 90a or 100f.
Arguments suffix_macros(const Architecture& architecture);

}  // namespace warpdiff::detail::tools
