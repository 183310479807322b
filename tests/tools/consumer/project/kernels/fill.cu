// Not for clang-tidy: it needs the settings in CMakeLists.txt.

#include <algorithm>

#include <kernels.hpp>

#if !defined(FORWARDED) || defined(SPARE)
#error "this source has not been given the library's settings for CUDA"
#endif

static __global__ void fill_kernel(int* values, int value) {
  values[blockIdx.x * BLOCK + threadIdx.x] = std::min(value, LARGEST);
}

void fill(int* values, int count, int value) {
  fill_kernel<<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(values, value);
}
