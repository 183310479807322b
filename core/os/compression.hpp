#pragma once

#include <cstddef>
#include <optional>

#include "core/model/contents.hpp"

namespace warpdiff::detail {

/// `level` is zstd's. Throws Error if zstd fails.
Bytes compress(ByteView plain, int level);

/// Nothing if the bytes are damaged, or would give more than `limit` bytes.
std::optional<Bytes> decompress(ByteView packed, std::size_t limit);

}  // namespace warpdiff::detail
