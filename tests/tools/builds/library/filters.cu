// Not for clang-tidy: it needs the settings in CMakeLists.txt.

#include <cassert>

#include <filters.cuh>

static __device__ __noinline__ int adjust(int value) {
  return -value;
}

__global__ void apply_weights(const int* in, int* out) {
  assert(blockDim.x <= weight_count);
  out[threadIdx.x] = adjust(twice(weigh(in[threadIdx.x], threadIdx.x)));
}

__global__ void read_calls(unsigned* out) {
  *out = calls;
}
