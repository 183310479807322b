#pragma GCC system_header

// Undoes host_branches_begin.hpp.

#pragma pop_macro("__CUDACC__")
#pragma pop_macro("__CUDA_ARCH__")
#pragma pop_macro("__host__")
#pragma pop_macro("__device__")
#pragma pop_macro("NV_IF_ELSE_TARGET")

#undef __hadd
#undef __hsub
#undef __hmul
#undef __hadd2
#undef __hsub2
#undef __hmul2
#pragma pop_macro("__CUDA_NO_HALF_OPERATORS__")
#pragma pop_macro("__CUDA_NO_HALF2_OPERATORS__")
#pragma pop_macro("__CUDA_NO_BFLOAT16_OPERATORS__")
#pragma pop_macro("__CUDA_NO_BFLOAT162_OPERATORS__")
#undef memcpy
