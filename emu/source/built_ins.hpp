#pragma once

// The engine's side of the calls and variables that device code sees.

#define WARPDIFF_DETAIL_ENGINE
#include "emu/source/cuda/runtime_calls.hpp"

namespace warpdiff::detail {

// Device code knows these as threadIdx, blockIdx, blockDim and gridDim.
extern __thread uint3 thread_index WARPDIFF_DETAIL_BUILT_IN("_ZL9threadIdx");
extern __thread uint3 block_index WARPDIFF_DETAIL_BUILT_IN("_ZL8blockIdx");
extern __thread uint3 block_size WARPDIFF_DETAIL_BUILT_IN("_ZL8blockDim");
extern __thread uint3 grid_size WARPDIFF_DETAIL_BUILT_IN("_ZL7gridDim");

class FiberBlock;
struct Thread;

/// The emulated thread that this system thread is running, or null.
extern __thread Thread* running_thread __attribute__((tls_model("initial-exec")));
/// Its block, one load sooner than through the thread. It is stale while there is no such thread.
extern __thread FiberBlock* running_block __attribute__((tls_model("initial-exec")));

}  // namespace warpdiff::detail

/// The place in device code that called the function in which this stands.
#define WARPDIFF_CALL_SITE() ::warpdiff::detail::address_of(__builtin_return_address(0))
