#pragma once

#include <filesystem>
#include <string>

#include "tools/compile/settings.hpp"

namespace warpdiff::detail {

/// One source to compile. Its paths are absolute.
struct Task {
  Settings settings;
  std::filesystem::path source;
  /// Names the embedded image; unique to the source, or to those that are linked together.
  std::string image_symbol;
  /// Takes the outputs and all that is made on the way. The compilers run in it.
  std::filesystem::path folder;
};

/// The outputs, by their names in the task's folder. tools/cmake/compile_step.cmake names them too.
namespace output {
inline constexpr const char* host_object = "host.o";
inline constexpr const char* image_object = "embedded.o";
/// In place of the image object, for a source that is yet to be linked with others.
inline constexpr const char* part = "part.bin";
inline constexpr const char* depfile = "inputs.d";
}  // namespace output

}  // namespace warpdiff::detail
