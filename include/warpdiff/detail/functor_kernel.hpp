#pragma once

// A functor runs as the only parameter of a __global__ function template, so the rest of warpdiff
// deals only with __global__ functions.

#include <type_traits>

namespace warpdiff::detail {

template <class Functor, class = void>
inline constexpr bool has_max_threads = false;

template <class Functor>
inline constexpr bool has_max_threads<Functor, std::void_t<decltype(Functor::max_threads)>> = true;

#ifdef __CUDACC__

template <class Functor>
__global__ void functor_kernel(Functor functor) {
  functor();
}

template <class Functor>
__global__ void __launch_bounds__(Functor::max_threads) bounded_functor_kernel(Functor functor) {
  functor();
}

/// On the host side, nvcc replaces an extended lambda with a wrapper, whose traits say nothing of
/// the lambda. The device side sees the lambda itself, and makes the checks.
template <class Functor>
inline constexpr bool is_lambda_wrapper =
#if defined(__CUDACC_EXTENDED_LAMBDA__) && !defined(__CUDA_ARCH__)
    __nv_is_extended_device_lambda_closure_type(Functor) ||
    __nv_is_extended_host_device_lambda_closure_type(Functor);
#else
    false;
#endif

template <class Functor>
auto kernel_for() -> void (*)(Functor) {
  constexpr bool is_copyable = is_lambda_wrapper<Functor> || std::is_trivially_copyable_v<Functor>;
  constexpr bool is_callable = std::disjunction_v<std::bool_constant<is_lambda_wrapper<Functor>>,
                                                  std::is_invocable<Functor&>>;
  static_assert(
      std::is_class_v<Functor>,
      "warpdiff: a kernel is a functor (a struct with operator()), a lambda or a __global__ "
      "function");
  static_assert(is_copyable,
                "warpdiff: a functor is copied to the GPU byte by byte, so it must be trivially "
                "copyable; hold raw device pointers, not a Buffer, std::vector or std::string");
  static_assert(is_callable,
                "warpdiff: a functor needs a `__host__ __device__ void operator()() const` that "
                "takes no arguments");
  if constexpr (!is_copyable || !is_callable) {
    return nullptr;  // Avoids follow-on errors after a failed static_assert.
  } else if constexpr (has_max_threads<Functor>) {
    return &bounded_functor_kernel<Functor>;
  } else {
    return &functor_kernel<Functor>;
  }
}

#else

template <class Functor>
auto kernel_for() -> void (*)(Functor) {
  static_assert(sizeof(Functor) == 0,
                "warpdiff: a functor can be run only from a .cu file, which is what gets compiled "
                "for the GPU");
  return nullptr;
}

#endif

}  // namespace warpdiff::detail
