#pragma once

// Reads a fat binary: the container in which nvcc embeds a source's device code in an object file.
// It holds PTX and cubins for any number of architectures, each of which may be compressed.

#include <cstdint>
#include <vector>

#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core::ptx {

struct DeviceCode {
  enum class Kind : std::uint8_t { ptx, cubin };

  Kind kind = Kind::ptx;
  /// Compute capability as major * 10 + minor.
  int architecture = 0;
  /// The letter of a target such as sm_90a or sm_100f, or 0 for a plain target.
  char suffix = 0;
  /// Not compressed. PTX has no terminating null.
  Bytes code;
};

/// Reads the fat binary at the start of `bytes`, which may go on past its end. Entries of other
/// kinds, such as NVVM IR, are left out. Throws Error if it is cut short, damaged or too new.
std::vector<DeviceCode> read_fat_binary(ByteView bytes);

}  // namespace warpdiff::detail::inline core::ptx
