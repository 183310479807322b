#pragma once

// The thread-local variables through which kernels and hooks know the running CUDA thread.

#define WARPDIFF_DETAIL_ENGINE
#include "emu/source/cuda/runtime_calls.hpp"

namespace warpdiff::detail::emu {

// Device code knows these as threadIdx, blockIdx, blockDim and gridDim.
extern __thread uint3 thread_index WARPDIFF_DETAIL_BUILT_IN("_ZL9threadIdx");
extern __thread uint3 block_index WARPDIFF_DETAIL_BUILT_IN("_ZL8blockIdx");
extern __thread uint3 block_size WARPDIFF_DETAIL_BUILT_IN("_ZL8blockDim");
extern __thread uint3 grid_size WARPDIFF_DETAIL_BUILT_IN("_ZL7gridDim");

class FiberBlock;
struct Thread;

/// The emulated thread that this system thread is running, or null.
extern __thread Thread* running_thread __attribute__((tls_model("initial-exec")));
/// The block of running_thread, which saves hooks one load. It is stale while that is null.
extern __thread FiberBlock* running_block __attribute__((tls_model("initial-exec")));

}  // namespace warpdiff::detail::emu

/// The place in device code from which the enclosing function was called.
#define WARPDIFF_CALL_SITE() ::warpdiff::detail::address_of(__builtin_return_address(0))
