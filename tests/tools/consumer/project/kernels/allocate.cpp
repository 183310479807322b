// Not for clang-tidy: it needs the settings in CMakeLists.txt.

#include <cuda_runtime.h>

#include <kernels.hpp>

int* allocate(int count) {
  int* values = nullptr;
  return cudaMalloc(&values, (count + SPARE) * sizeof(int)) == cudaSuccess ? values : nullptr;
}
