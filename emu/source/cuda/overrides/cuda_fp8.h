#pragma once
#pragma GCC system_header

// Include the overrides first, or the toolkit's header would find the toolkit's own versions.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// clang-format off
#include "../host_branches_begin.hpp"
#include_next <cuda_fp8.h>
#include "../host_branches_end.hpp"
// clang-format on
