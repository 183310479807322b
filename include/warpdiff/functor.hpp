#pragma once

// Launches a tested functor from an ordinary nvcc build. This header needs no library.

#include <warpdiff/detail/functor_kernel.hpp>
#include <warpdiff/launch.hpp>

// nvcc's host pass rejects __shared__ and __syncthreads() in a __host__ __device__ function.
#if !defined(__CUDACC__)
#define WARPDIFF_HD
#elif (defined(WARPDIFF_EMULATOR) && !defined(WARPDIFF_DETAIL_NVCC_BUILD)) || defined(__CUDA_ARCH__)
#define WARPDIFF_HD __host__ __device__
#else
#define WARPDIFF_HD __device__
#endif

#ifdef __CUDACC__

namespace warpdiff {

/// Starts `functor` on the GPU, as <<<>>> does, and returns the launch's own error.
template <class Functor>
cudaError_t launch(const Launch& shape, const Functor& functor, cudaStream_t stream = nullptr) {
  const auto kernel = detail::kernel_for<Functor>();
  if (shape.max_shared_bytes != 0) {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(shape.max_shared_bytes));
    if (status != cudaSuccess) {
      return status;
    }
  }
  Functor copy = functor;
  void* arguments[] = {&copy};
  // The overload for a typed kernel does not take every kernel in CUDA 12.
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), shape.grid, shape.block, arguments,
                          shape.shared_bytes, stream);
}

}  // namespace warpdiff

#endif
