#pragma once

#include <cuda_runtime_api.h>

namespace cases {

/// cudaGraphAddDependencies, whose parameters differ between CUDA 12 and 13.
inline cudaError_t add_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
#if CUDART_VERSION >= 13000
  return cudaGraphAddDependencies(graph, &from, &to, nullptr, 1);
#else
  return cudaGraphAddDependencies(graph, &from, &to, 1);
#endif
}

}  // namespace cases
