#pragma once

#include <cstddef>

#include "harness/cudart/memory/copy_end.hpp"

// Copies and sets of any shape, checked. They carry along which bytes have been given a value.

namespace warpdiff::detail {

inline cudaExtent one_row(std::size_t bytes) {
  return {bytes, 1, 1};
}

/// The extent's width is in bytes. A call that fails has changed no memory.
cudaError_t copy_memory(const RuntimeCall& call, const Rows& destination, const Rows& source,
                        const cudaExtent& extent, cudaMemcpyKind kind);
cudaError_t set_memory(const RuntimeCall& call, const Rows& destination, const cudaExtent& extent,
                       int value);

}  // namespace warpdiff::detail
