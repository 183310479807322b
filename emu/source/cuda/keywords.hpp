#pragma once
#pragma GCC system_header

// CUDA's keywords and predefined macros. This file must be read after the toolkit's runtime
// headers, which would otherwise take the host compiler for nvcc.

#include <cuda_runtime_api.h>

#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0

#ifdef WARPDIFF_DETAIL_CUDA_ARCH
#define __CUDA_ARCH__ WARPDIFF_DETAIL_CUDA_ARCH
#endif

#undef __global__
#undef __device__
#undef __host__
#undef __shared__
#undef __constant__
#undef __managed__

#ifdef WARPDIFF_DETAIL_LINT

// These headers use __noinline__ as an attribute, so they must come before the macro of that name.
#include <memory>
#include <string>

#define __global__
#define __device__
#define __host__
#define __shared__
#define __constant__
#define __noinline__

#else

// The compile step rewrites these markers, and the plain token __noinline__.
#define __global__ __warpdiff_global__
#define __device__ __warpdiff_device__
#define __host__ __warpdiff_host__
#define __shared__ __warpdiff_shared__
#define __constant__ __warpdiff_constant__

#endif

#ifdef WARPDIFF_DETAIL_HOST_PASS
// The compile step finds managed variables by their section. `used` tells the host compiler that a
// launch may change the variable unseen. Each has pages of its own, so that they can be protected.
#define __managed__ \
  __attribute__((section(".data.warpdiff_managed"), used, aligned(4096))) __device__
#else
#define __managed__ __device__
#endif

// These are hints to nvcc's optimiser. The limits that they set are read from the cubin.
#undef __forceinline__
#undef __inline_hint__
#undef __launch_bounds__
#undef __maxnreg__
#undef __local_maxnreg__
#define __forceinline__ __inline__
#define __inline_hint__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __local_maxnreg__(...)

// The assumption is ignored, or the host compiler might drop the very access that breaks it.
#define __builtin_assume(...) static_cast<void>(sizeof(static_cast<bool>(__VA_ARGS__)))
#define __assume(...) __builtin_assume(__VA_ARGS__)

// To the host compiler an extended lambda is a plain one, with no wrapper around it.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

inline constexpr int warpSize = 32;

// nvcc includes these toolkit headers in every source, so including one again does nothing.
// Defining their guards has the same effect here, where this folder's headers replace them.
#define __COMMON_FUNCTIONS_H__
#define __DEVICE_ATOMIC_FUNCTIONS_H__
#define __DEVICE_DOUBLE_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __MATH_FUNCTIONS_H__
#define __SM_20_ATOMIC_FUNCTIONS_H__
#define __SM_20_INTRINSICS_H__
#define __SM_30_INTRINSICS_H__
#define __SM_32_ATOMIC_FUNCTIONS_H__
#define __SM_32_INTRINSICS_H__
#define __SM_35_ATOMIC_FUNCTIONS_H__
#define __SM_35_INTRINSICS_H__
#define __SM_60_ATOMIC_FUNCTIONS_H__
#define __SM_61_INTRINSICS_H__
