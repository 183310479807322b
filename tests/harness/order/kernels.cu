// Not for clang-tidy: it launches kernels.

#include "kernels.hpp"

namespace order {
namespace {

__global__ void add_each(const int* from, int* to, int amount) {
  to[threadIdx.x] = from[threadIdx.x] + amount;
}

__global__ void count_each(int* total) {
  atomicAdd(total, 1);
}

__global__ void read_each(const std::uint8_t* first, int* sink) {
  if (first[threadIdx.x] == 0xff) {
    atomicAdd(sink, 1);
  }
}

__global__ void write_each(std::uint8_t* first, int value) {
  first[threadIdx.x] = static_cast<std::uint8_t>(value);
}

__global__ void add_after_wait(const int* from, int* to, bool waits) {
#if __CUDA_ARCH__ >= 900
  if (waits) {
    cudaGridDependencySynchronize();
  }
#endif
  to[threadIdx.x] = from[threadIdx.x] + 1;
}

__global__ void poll_and_copy(const volatile int* flag, const int* from, int* to) {
  while (*flag == 0) {
  }
  __threadfence_system();
  *to = *from;
}

__global__ void write_and_signal(volatile int* flag, int* to, int value) {
  *to = value;
  __threadfence_system();
  *flag = 1;
}

}  // namespace

void add(const int* from, int* to, int count, int amount, cudaStream_t stream) {
  add_each<<<1, count, 0, stream>>>(from, to, amount);
}

void* add_kernel() {
  return reinterpret_cast<void*>(add_each);
}

void count_up(int* total, int count, cudaStream_t stream) {
  count_each<<<1, count, 0, stream>>>(total);
}

void read_bytes(const std::uint8_t* first, int count, int* sink, cudaStream_t stream) {
  read_each<<<1, count, 0, stream>>>(first, sink);
}

void write_bytes(std::uint8_t* first, int count, int value, cudaStream_t stream) {
  write_each<<<1, count, 0, stream>>>(first, value);
}

void add_dependent(const int* from, int* to, int count, bool waits, cudaStream_t stream) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, dim3(count), 0, stream, &overlap, 1};
  (void)cudaLaunchKernelEx(&config, add_after_wait, from, to, waits);
}

void copy_once_set(const int* flag, const int* from, int* to, cudaStream_t stream) {
  poll_and_copy<<<1, 1, 0, stream>>>(flag, from, to);
}

void write_then_set(int* flag, int* to, int value, cudaStream_t stream) {
  write_and_signal<<<1, 1, 0, stream>>>(flag, to, value);
}

}  // namespace order
