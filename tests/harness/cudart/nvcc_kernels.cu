// Plain nvcc builds this source, as relocatable code together with built_by_nvcc.cu.
// Not for clang-tidy: it launches kernels.

#include "nvcc_kernels.hpp"

#include "include/cub/fill.cuh"

extern __device__ int offsets[4];
__device__ int doubled(int value);
__managed__ int calls = 40;
__constant__ int scale = 3;

namespace {

template <class Body>
__global__ void each(Body body) {
  body(static_cast<int>(threadIdx.x));
}

__global__ void __launch_bounds__(64) use_variables(int* out) {
  __shared__ int tile[100];
  tile[threadIdx.x] = doubled(offsets[threadIdx.x]) * scale;
  __syncthreads();
  *out = tile[blockIdx.x];
  ++calls;
}

}  // namespace

void shift_rows(const Row* rows, int count, int shift) {
  each<<<1, count>>>([=] __host__ __device__(int index) {
    const Row row = rows[index];
    row.values[index + shift] = row.weight * 0.5F;
  });
}

void fill_in_library(float* values, int count) {
  library::fill(values, count);
}

__global__ void store_index(int* out) {
  out[threadIdx.x] = static_cast<int>(threadIdx.x);
}

void (*index_kernel())(int*) {
  return store_index;
}

void launch_from_nvcc(void (*kernel)(int*), int* out) {
  kernel<<<1, 1>>>(out);
}

VariableResults run_with_variables(int* out) {
  VariableResults results;
  int values[4];
  cudaMemcpyFromSymbol(values, offsets, sizeof values);
  results.first_offset = values[0];
  const int five = 5;
  cudaMemcpyToSymbol(scale, &five, sizeof five);
  ++calls;
  use_variables<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  results.calls = calls;
  cudaFuncGetAttributes(&results.attributes, use_variables);
  return results;
}
