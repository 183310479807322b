#pragma once

// Stands for a library's header, which its folder makes it look like.

namespace library {

/// Needs a barrier that it lacks.
__device__ inline int from_neighbour(int own) {
  __shared__ int cells[32];
  cells[threadIdx.x] = own;
  return cells[threadIdx.x ^ 1];
}

__global__ void swap_neighbours(int* values) {
  values[threadIdx.x] = from_neighbour(values[threadIdx.x]);
}

__global__ void scatter(int* out, const int* places) {
  out[places[threadIdx.x]] = static_cast<int>(threadIdx.x);
}

}  // namespace library
