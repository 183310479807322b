#pragma once

#include <cstddef>

#include "core/model/contents.hpp"

namespace warpdiff::detail {

/// The whole elements that overlap a chunk.
struct ElementWindow {
  ElementWindow(const Contents& contents, std::size_t chunk, std::size_t element_bytes)
      : offset(chunk * Contents::chunk_bytes / element_bytes * element_bytes) {
    const std::size_t end = chunk * Contents::chunk_bytes + contents.chunk_size(chunk);
    bytes.resize((end - offset + element_bytes - 1) / element_bytes * element_bytes);
    contents.read(offset, bytes);
  }

  std::size_t offset;
  Bytes bytes;
};

}  // namespace warpdiff::detail
