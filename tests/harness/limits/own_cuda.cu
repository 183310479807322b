// Not for clang-tidy: it launches a kernel.

#include "own_cuda.hpp"

static __global__ void add_one(int* counter) {
  ++*counter;
}

cudaError_t count_with_own_cuda(int& sum) {
  static int* counter = nullptr;
  if (counter == nullptr) {
    cudaMalloc(&counter, sizeof(int));
    cudaMemset(counter, 0, sizeof(int));
  }
  add_one<<<1, 1>>>(counter);
  cudaMemcpy(&sum, counter, sizeof(int), cudaMemcpyDeviceToHost);
  return cudaGetLastError();
}

cudaError_t fault_with_own_cuda() {
  add_one<<<1, 1>>>(nullptr);
  return cudaDeviceSynchronize();
}
