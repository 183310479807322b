#include <cuda_runtime.h>

float* allocate_in_plain_source() {
  float* values = nullptr;
  cudaMalloc(&values, sizeof(float));
  return values;
}
