#pragma once
#pragma GCC system_header

// Include the override first, or the toolkit's header would find the toolkit's own version.
#include <cuda_fp16.h>

#include "../exact_arithmetic.hpp"
#include "../narrow_floats.hpp"

// For the largest operands, the toolkit's versions make an out-of-range cast that does no harm.
struct __nv_bfloat16;
__attribute__((no_sanitize("float-cast-overflow"))) static __nv_bfloat16 __ll2bfloat16_rn(
    long long i);
__attribute__((no_sanitize("float-cast-overflow"))) static __nv_bfloat16 __ull2bfloat16_rn(
    unsigned long long i);

// clang-format off
#include "../host_branches_begin.hpp"
#include_next <cuda_bf16.h>
#include "../host_branches_end.hpp"
// clang-format on

WARPDIFF_DETAIL_NARROW_FORMAT(__nv_bfloat16, bfloat16)
WARPDIFF_DETAIL_NARROW_CONVERSIONS(__nv_bfloat16, bfloat16)
WARPDIFF_DETAIL_NARROW_ARITHMETIC(__nv_bfloat16, __nv_bfloat162)
WARPDIFF_DETAIL_NARROW_EXCHANGES(__nv_bfloat16, __nv_bfloat162)

#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
WARPDIFF_DETAIL_NARROW_OPERATORS(__nv_bfloat16, , , __float2bfloat16_rn(1))
#endif
#ifndef __CUDA_NO_BFLOAT162_OPERATORS__
WARPDIFF_DETAIL_NARROW_OPERATORS(__nv_bfloat162, 2, b, __float2bfloat162_rn(1))
#endif

// Converting through float is exact enough: rounding twice in one direction equals rounding once.
#define WARPDIFF_DETAIL_TO_BFLOAT16(name, mode, Integer)                           \
  inline __nv_bfloat16 name(Integer i) {                                           \
    namespace detail = warpdiff::detail;                                           \
    const float wide = detail::evaluate<detail::convert<float, Integer>>(mode, i); \
    return detail::narrow::Format<__nv_bfloat16>::from_float(wide, mode);          \
  }

WARPDIFF_DETAIL_IN_DIRECTED_MODES(WARPDIFF_DETAIL_TO_BFLOAT16, __short2bfloat16, short)
WARPDIFF_DETAIL_IN_DIRECTED_MODES(WARPDIFF_DETAIL_TO_BFLOAT16, __ushort2bfloat16, unsigned short)
WARPDIFF_DETAIL_IN_DIRECTED_MODES(WARPDIFF_DETAIL_TO_BFLOAT16, __int2bfloat16, int)
WARPDIFF_DETAIL_IN_DIRECTED_MODES(WARPDIFF_DETAIL_TO_BFLOAT16, __uint2bfloat16, unsigned)
WARPDIFF_DETAIL_IN_DIRECTED_MODES(WARPDIFF_DETAIL_TO_BFLOAT16, __ll2bfloat16, long long)
WARPDIFF_DETAIL_IN_DIRECTED_MODES(WARPDIFF_DETAIL_TO_BFLOAT16, __ull2bfloat16, unsigned long long)
