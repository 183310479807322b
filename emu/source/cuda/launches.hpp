#pragma once

// The compile step turns `k<<<grid, block>>>(a)` into `(LaunchConfiguration(grid, block), k(a))`.
// That is a plain call, so C++ deduces and converts the arguments as usual. kernel_probe, at the
// top of the kernel, then hands the parameters to warpdiff, and the kernel's body does not run.

#include <driver_types.h>
#include <vector_types.h>

#include <cstddef>
#include <type_traits>
#include <typeinfo>

#include <warpdiff/detail/kernel.hpp>

#include "runtime_calls.hpp"

namespace warpdiff::detail {

/// Keeps a launch's shape on the calling thread's stack of configurations while it lives.
struct LaunchConfiguration {
#ifdef WARPDIFF_DETAIL_IMAGE_PASS
  __attribute__((always_inline, artificial))
  LaunchConfiguration(dim3 /*grid*/, dim3 /*block*/, std::size_t /*shared_bytes*/ = 0,
                      cudaStream_t /*stream*/ = nullptr) {
    reach_unsupported("a launch from device code");
  }
#else
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  LaunchConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes = 0,
                      cudaStream_t stream = nullptr, cudaStream_t by_default = cudaStreamPerThread);
#else
  LaunchConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes = 0,
                      cudaStream_t stream = nullptr, cudaStream_t by_default = nullptr);
#endif
  LaunchConfiguration(const LaunchConfiguration&) = delete;
  /// Reports the launch if no kernel_probe took it, as happens for a kernel that nvcc built.
  ~LaunchConfiguration() noexcept(false);
#endif
};

/// Returns true if the kernel must return at once, because it was launched or was being identified.
/// `call` holds no kernel address. Throws Error for a launch that nothing would check.
bool enter_kernel(const std::type_info& self, const unsigned char* image, const KernelCall& call);

/// The value that a launch passes for a parameter of type `Declared`. A reference is an address.
template <class Declared, class T>
decltype(auto) carried(T& parameter) {
  if constexpr (std::is_reference_v<Declared>) {
    return __builtin_addressof(parameter);
  } else {
    return const_cast<const std::remove_cv_t<T>&>(parameter);
  }
}

/// The compile step inserts a call of this at the top of each __global__ function in the host
/// program. `self` is the type of a local struct there, whose mangled name identifies the kernel.
template <class... Parameters>
bool kernel_probe(const std::type_info& self, const unsigned char* image,
                  const Parameters&... parameters) {
  // This avoids <array>, which could clash with a user's own `array` under `using namespace std`.
  const Argument arguments[sizeof...(Parameters) + 1] = {
      Argument{__builtin_addressof(parameters), sizeof(Parameters)}...};
  return enter_kernel(self, image,
                      {nullptr, &invoke<Plain<Parameters>...>, arguments, sizeof...(Parameters)});
}

/// The compile step appends this to a runtime call whose result is unused, as in `cudaFree(p),
/// Dropped{};`.
struct Dropped {};
void operator,(cudaError_t status, Dropped /*unused*/);

}  // namespace warpdiff::detail
