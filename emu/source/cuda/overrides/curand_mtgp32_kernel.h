#pragma once
#pragma GCC system_header

#include <curand.h>
#include <curand_mtgp32.h>
#include <memory.h>

#include <nv/target>

// Without __CUDA_ARCH__, this header declares a threadIdx and a blockDim of its own.
#pragma push_macro("__CUDA_ARCH__")
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 0
#endif
#include_next <curand_mtgp32_kernel.h>
#pragma pop_macro("__CUDA_ARCH__")
