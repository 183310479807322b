#pragma once
#pragma GCC system_header

#include "../narrow_floats.hpp"

// clang-format off
#include "../host_branches_begin.hpp"
#include_next <cuda_fp16.h>
#include "../host_branches_end.hpp"
// clang-format on

WARPDIFF_DETAIL_NARROW_FORMAT(__half, half)
WARPDIFF_DETAIL_NARROW_CONVERSIONS(__half, half)
WARPDIFF_DETAIL_NARROW_ARITHMETIC(__half, __half2)
WARPDIFF_DETAIL_NARROW_EXCHANGES(__half, __half2)

#ifndef __CUDA_NO_HALF_OPERATORS__
WARPDIFF_DETAIL_NARROW_OPERATORS(__half, , , __float2half_rn(1))
#endif
#ifndef __CUDA_NO_HALF2_OPERATORS__
WARPDIFF_DETAIL_NARROW_OPERATORS(__half2, 2, b, __float2half2_rn(1))
#endif
