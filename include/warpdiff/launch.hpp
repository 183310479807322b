#pragma once

#include <vector_types.h>

#include <cstddef>

namespace warpdiff {

/// The shape of one kernel launch.
struct Launch {
  dim3 grid;
  dim3 block;
  /// Dynamic shared memory for each block.
  std::size_t shared_bytes = 0;
  /// CUDA's opt-in to more than 48 KiB (cudaFuncAttributeMaxDynamicSharedMemorySize); 0 is none.
  std::size_t max_shared_bytes = 0;
  /// The blocks in each cluster. A kernel that has __cluster_dims__ need not repeat them here.
  dim3 cluster{};
  /// CUDA's opt-in to clusters of over 8 blocks (cudaFuncAttributeNonPortableClusterSizeAllowed).
  bool allows_large_clusters = false;
};

}  // namespace warpdiff
