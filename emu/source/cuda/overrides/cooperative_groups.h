#pragma once
#pragma GCC system_header

// Wraps the toolkit's header, so that its traps give a reason and each wide tile has its own
// barrier.

#include <cooperative_groups/details/info.h>

#include "../memory.hpp"
#include "../runtime_calls.hpp"

#undef _CG_ABORT
#define _CG_ABORT() \
  ::warpdiff::detail::trap_thread("a tile's size at run time must be 1, 2, 4, 8, 16 or 32");
#include <cooperative_groups/details/helpers.h>
#include <cooperative_groups/details/memory.h>

_CG_BEGIN_NAMESPACE
namespace details {

/// The memory in which the warps of a tile synchronise. In the toolkit's version, all tiles of one
/// size update the same word, which would order them by chance and so hide races.
struct warpdiff_tile_scratch {
  struct Barriers {
    barrier_t& operator[](unsigned size_index) {
      return words[size_index][cta::thread_rank() / (64 << size_index)];
    }

    barrier_t words[multi_warp_scratch::memory_barriers_count][default_max_block_size / 64];
  };

  static constexpr size_t communication_size = multi_warp_scratch::communication_size;

  static warpdiff_tile_scratch* of_block() {
    return static_cast<warpdiff_tile_scratch*>(::warpdiff::detail::reserved_shared_memory());
  }

  void init_barriers(unsigned thread_rank) {
    if (thread_rank == 0) {
      barriers = {};
    }
  }

  Barriers barriers;
  multi_warp_scratch::communication_type communication_memory[default_max_block_size / 32];
};

}  // namespace details
_CG_END_NAMESPACE

#undef _CG_ABORT
#define _CG_ABORT()                                                                   \
  ::warpdiff::detail::trap_thread(                                                    \
      "the grid is synchronised in a launch that is not cooperative; launch it with " \
      "cudaLaunchCooperativeKernel");
#define multi_warp_scratch warpdiff_tile_scratch
#define get_scratch_ptr(memory) warpdiff_tile_scratch::of_block()
#include_next <cooperative_groups.h>
#undef multi_warp_scratch
#undef get_scratch_ptr
