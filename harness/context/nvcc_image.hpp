#pragma once

#include <string>
#include <vector>

#include "core/model/image.hpp"

namespace warpdiff::detail::harness {

/// The device code of one source that plain nvcc built, or of one program that it linked.
struct NvccCode {
  /// The program or library that holds the code, for messages.
  std::string file;
  /// Starts with the fat binary, and may go on past its end. Empty if it could not be found.
  ByteView fat_binary;
  /// For relocatable device code, the fat binaries that were linked. Only these have PTX.
  std::vector<ByteView> linked_parts;
  /// The kernels that host code can launch.
  std::vector<std::string> kernel_symbols;
};

/// Makes an image with a build for each architecture that has PTX. Every build has each of the
/// kernels. If a kernel has no PTX, or the code cannot be read, Kernel::problem says so.
Image make_image(const NvccCode& code);

}  // namespace warpdiff::detail::harness
