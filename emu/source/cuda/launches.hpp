#pragma once

// What the compile step makes of <<<>>>. `k<<<grid, block>>>(a)` becomes
// `(LaunchConfiguration(grid, block), k(a))`: a plain call, so C++ deduces and converts as ever.
// The probe at the top of the kernel then hands over the parameters, and nothing else of it runs.

#include <driver_types.h>
#include <vector_types.h>

#include <cstddef>
#include <type_traits>
#include <typeinfo>

#include <warpdiff/detail/kernel.hpp>

#include "runtime_calls.hpp"

namespace warpdiff::detail {

/// While it lives, it is on its thread's stack of configurations.
struct LaunchConfiguration {
#ifdef WARPDIFF_DETAIL_IMAGE_PASS
  __attribute__((always_inline, artificial))
  LaunchConfiguration(dim3 /*grid*/, dim3 /*block*/, std::size_t /*shared_bytes*/ = 0,
                      cudaStream_t /*stream*/ = nullptr) {
    reach_unsupported("a launch from device code");
  }
#else
  LaunchConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes = 0,
                      cudaStream_t stream = nullptr);
  LaunchConfiguration(const LaunchConfiguration&) = delete;
  /// Reports a launch that no probe took up, as that of a kernel which nvcc built.
  ~LaunchConfiguration() noexcept(false);
#endif
};

/// True means that the kernel must return at once: it was launched, or asked who it is. `call`
/// holds no kernel address. Throws Error for a launch that nothing would check.
bool enter_kernel(const std::type_info& self, const unsigned char* image, const KernelCall& call);

/// A parameter, declared as `Declared`, as a launch carries it: a reference is an address.
template <class Declared, class T>
decltype(auto) carried(T& parameter) {
  if constexpr (std::is_reference_v<Declared>) {
    return __builtin_addressof(parameter);
  } else {
    return const_cast<const std::remove_cv_t<T>&>(parameter);
  }
}

/// Stands at the top of each __global__ function in the host program, with the type of a local
/// `struct WarpdiffSelf`.
template <class... Parameters>
bool kernel_probe(const std::type_info& self, const unsigned char* image,
                  const Parameters&... parameters) {
  // Not <array>: with `using namespace std`, it would clash with a user's own `array`.
  const Argument arguments[sizeof...(Parameters) + 1] = {
      Argument{__builtin_addressof(parameters), sizeof(Parameters)}...};
  return enter_kernel(self, image,
                      {nullptr, &invoke<Plain<Parameters>...>, arguments, sizeof...(Parameters)});
}

/// Follows a call of the runtime API whose result the program drops: `cudaFree(p), Dropped{};`.
struct Dropped {};
void operator,(cudaError_t status, Dropped /*unused*/);

}  // namespace warpdiff::detail
