#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "core/model/image.hpp"

namespace warpdiff::detail {

/// What the three passes made of one source, for one architecture.
struct PassOutputs {
  /// The host program's object file, with debug information.
  std::filesystem::path host_object;
  /// The linked emulator image, with debug information.
  std::filesystem::path emulator_image;
  std::string ptx;
  /// What `ptxas -v` printed, by the architecture that it assembled for.
  std::map<int, std::string> ptxas_logs;
  /// The user's options that change what ptxas makes of the same PTX; part of each code hash.
  std::string ptxas_options;
};

/// Fills the build's kernels, variables, elements and functions. Throws Error for a file that
/// cannot be read.
void describe_build(const PassOutputs& outputs, Build& build);

/// The source files that the emulator image has code from, by the paths that libdw gives for them.
std::set<std::string> files_with_code(const std::filesystem::path& emulator_image);

}  // namespace warpdiff::detail
