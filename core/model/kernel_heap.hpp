#pragma once

#include <cstddef>
#include <map>

#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core {

/// CUDA's default for cudaLimitMallocHeapSize.
inline constexpr std::size_t default_heap_bytes = std::size_t{8} << 20;

/// What kernels have allocated with malloc or new, and not freed, as it is between launches.
struct KernelHeap {
  struct Block {
    Bytes bytes;
    /// One flag for each of `bytes`: 1 if that byte has been written, else 0.
    Bytes defined;
  };

  /// By their offsets in the heap's addresses.
  std::map<std::size_t, Block> blocks;
  /// The next allocation lies past this offset, so that dangling pointers stay recognisable.
  std::size_t end = 0;
  /// Whether any launch so far has left an allocation.
  bool has_held_blocks = false;
};

}  // namespace warpdiff::detail::inline core
