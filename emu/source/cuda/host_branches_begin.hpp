#pragma GCC system_header

// Makes a toolkit header for a narrow float type take its host branches, until
// host_branches_end.hpp. The header then defines portable C++ in place of inline PTX, and omits
// what it has only in PTX.

#include "narrow_floats.hpp"

// Include this while __CUDA_ARCH__ is set, so that a user's NV_IF_TARGET takes the GPU's branch.
#include <nv/target>

#pragma push_macro("__CUDACC__")
#pragma push_macro("__CUDA_ARCH__")
#pragma push_macro("__host__")
#pragma push_macro("__device__")
#pragma push_macro("NV_IF_ELSE_TARGET")
#undef __CUDACC__
#undef __CUDA_ARCH__
#undef __host__
#undef __device__
#undef NV_IF_ELSE_TARGET
#define __host__
#define __device__
#define NV_IF_ELSE_TARGET(some_gpu, on_it, otherwise) _NV_BLOCK_EXPAND((otherwise))

// Renames the toolkit's functions that narrow_floats.hpp replaces.
#define __hadd __toolkit_hadd
#define __hsub __toolkit_hsub
#define __hmul __toolkit_hmul
#define __hadd2 __toolkit_hadd2
#define __hsub2 __toolkit_hsub2
#define __hmul2 __toolkit_hmul2
#pragma push_macro("__CUDA_NO_HALF_OPERATORS__")
#pragma push_macro("__CUDA_NO_HALF2_OPERATORS__")
#pragma push_macro("__CUDA_NO_BFLOAT16_OPERATORS__")
#pragma push_macro("__CUDA_NO_BFLOAT162_OPERATORS__")
#define __CUDA_NO_HALF_OPERATORS__
#define __CUDA_NO_HALF2_OPERATORS__
#define __CUDA_NO_BFLOAT16_OPERATORS__
#define __CUDA_NO_BFLOAT162_OPERATORS__
#define memcpy __warpdiff_copy_bits
