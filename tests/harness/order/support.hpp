#pragma once

// Owners of CUDA's resources, so that the test programs show only their commands and waits.

#include <numeric>

#include "../cudart/support.hpp"
#include "kernels.hpp"

namespace order {

/// Waits for the device and then releases everything, as a program does at its end.
class Resources {
 public:
  Resources() = default;
  Resources(const Resources&) = delete;
  Resources& operator=(const Resources&) = delete;
  ~Resources() { (void)cudaDeviceReset(); }

  static cudaStream_t stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t made = nullptr;
    EXPECT_CUDA(cudaStreamCreateWithFlags(&made, flags));
    return made;
  }
  static cudaEvent_t event() {
    cudaEvent_t made = nullptr;
    EXPECT_CUDA(cudaEventCreateWithFlags(&made, cudaEventDisableTiming));
    return made;
  }
  /// All of these start as zeros.
  template <class T = int>
  static T* device(std::size_t count) {
    T* values = nullptr;
    EXPECT_CUDA(cudaMalloc(&values, count * sizeof(T)));
    return cleared(values, count);
  }
  template <class T = int>
  static T* pinned(std::size_t count) {
    T* values = nullptr;
    EXPECT_CUDA(cudaMallocHost(&values, count * sizeof(T)));
    return cleared(values, count);
  }
  static int* managed(std::size_t count) {
    int* values = nullptr;
    EXPECT_CUDA(cudaMallocManaged(&values, count * sizeof(int)));
    return cleared(values, count);
  }

 private:
  template <class T>
  static T* cleared(T* values, std::size_t count) {
    EXPECT_CUDA(cudaMemset(values, 0, count * sizeof(T)));
    EXPECT_CUDA(cudaDeviceSynchronize());
    return values;
  }
};

template <class T>
void copy(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  EXPECT_CUDA(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream));
}

inline int sum_of(const int* values, std::size_t count) {
  return std::accumulate(values, values + count, 0);
}

}  // namespace order
