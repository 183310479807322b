// Compiled by nvcc alone, as the code that ships a tested functor is.

#include <warpdiff/functor.hpp>

struct Reverse {
  static constexpr int max_threads = 256;
  int* values;

  WARPDIFF_HD void operator()() const {
    __shared__ int tile[max_threads];
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[max_threads - 1 - threadIdx.x];
  }
};

cudaError_t reverse(int* values, cudaStream_t stream) {
  return warpdiff::launch({1, Reverse::max_threads}, Reverse{values}, stream);
}
