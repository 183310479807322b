// Not for clang-tidy: it needs the settings in CMakeLists.txt.

#include <cassert>

#include <filters.cuh>

__constant__ int weights[weight_count] = {1, 2, 3, 4};
__device__ unsigned calls = 0;

// filters.cu has a namesake.
static __device__ __noinline__ int adjust(int value) {
  return value + FILTER_BIAS;
}

__device__ int weigh(int value, int which) {
  assert(which < weight_count);
  atomicAdd(&calls, 1);
  return adjust(twice(value) / 2 * weights[which]);
}

__device__ int mirror(int value, bool with_barrier) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = value;
  if (with_barrier) {
    __syncthreads();
  }
  return tile[blockDim.x - 1 - threadIdx.x];
}

__device__ int load(const int* values, int index) {
  return values[index];
}
