#pragma once

// For an allocator that cuts pieces from one large block of device memory. With these two calls,
// warpdiff checks each piece as if cudaMalloc had made it. In an ordinary run they only return
// their argument. This header needs no library, and no other header of warpdiff's.

#include <cstddef>

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void* warpdiff_pool_mark(void* piece, std::size_t bytes);
[[gnu::weak, gnu::visibility("default")]] void* warpdiff_pool_release(void* piece);
}

namespace warpdiff {

/// Call this as the allocator hands out a piece, and hand out the result. Under warpdiff that is
/// another address, so that the piece has no neighbours.
[[nodiscard]] inline void* mark_piece(void* piece, std::size_t bytes) {
  return warpdiff_pool_mark != nullptr ? warpdiff_pool_mark(piece, bytes) : piece;
}

/// Call this as a piece comes back. It returns the pointer that mark_piece() was given.
[[nodiscard]] inline void* release_piece(void* piece) {
  return warpdiff_pool_release != nullptr ? warpdiff_pool_release(piece) : piece;
}

}  // namespace warpdiff
