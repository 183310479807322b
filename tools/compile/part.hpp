#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/model/image.hpp"
#include "tools/compile/task.hpp"

namespace warpdiff::detail {

/// What the three passes made of one source.
struct Part {
  /// Holds the host object and the emulator's objects.
  std::filesystem::path folder;
  /// Has all that is known before linking: no cubin, emulator image or description. Its `sources`
  /// name all of the user's files, and have no lines.
  Image image;
};

/// Links the parts' device code, for the GPU and for the emulator, describes it, and writes
/// output::image_object. Returns the assembler's warnings.
std::string make_image(const Task& task, const std::vector<Part>& parts);

}  // namespace warpdiff::detail
