#pragma once

#include <cstddef>
#include <optional>

#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core {

/// Compresses with zstd, at the given compression level. Throws Error if zstd fails.
Bytes compress(ByteView plain, int level);

/// Returns nothing if the bytes are damaged, or would expand to more than `limit` bytes.
std::optional<Bytes> decompress(ByteView packed, std::size_t limit);

/// The same for LZ4's block format, in which nvcc may compress device code.
std::optional<Bytes> decompress_lz4_block(ByteView packed, std::size_t limit);

}  // namespace warpdiff::detail::inline core
