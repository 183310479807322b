#pragma once
#pragma GCC system_header

// PTX's instructions for the lanes of a warp.

#include "../warp.hpp"
#include "registers.hpp"

namespace warpdiff::detail::instructions {

/// Reads the lane `distance` above this one, or below. `control` holds the last lane that may be
/// read in that direction, and from bit 8 the bits that name a lane's segment.
template <int Direction>
WARPDIFF_DETAIL_INLINE void shuffle_within(Register& d, Register& in_range, Register a,
                                           Register distance, Register control, unsigned mask) {
  const auto own = static_cast<int>(ptx_register_laneid());
  const auto segment = static_cast<int>(control >> 8 & 31);
  const int limit = (own & segment) | (static_cast<int>(control & 31) & ~segment);
  const int source = own + Direction * static_cast<int>(distance & 31);
  in_range = Direction * source <= Direction * limit;
  d = warp_collective(WarpOperation::shuffle_index, mask, static_cast<std::uint32_t>(a),
                      in_range != 0 ? source : own, 32);
}

#define WARPDIFF_DETAIL_PTX_SHUFFLE(name, direction)                                             \
  template <class F>                                                                             \
  WARPDIFF_DETAIL_INLINE void name(Register& d, Register& p, Register a, Register b, Register c, \
                                   unsigned mask) {                                              \
    shuffle_within<direction>(d, p, a, b, c, mask);                                              \
  }                                                                                              \
  template <class F>                                                                             \
  WARPDIFF_DETAIL_INLINE void name(Register& d, Register a, Register b, Register c,              \
                                   unsigned mask) {                                              \
    Register p = 0;                                                                              \
    shuffle_within<direction>(d, p, a, b, c, mask);                                              \
  }

WARPDIFF_DETAIL_PTX_SHUFFLE(ptx_shfl_sync_up, -1)
WARPDIFF_DETAIL_PTX_SHUFFLE(ptx_shfl_sync_down, 1)

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_vote_ballot_sync(Register& d, Register p, unsigned mask) {
  d = __ballot_sync(mask, p != 0);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_elect_sync(Register& leader, Register& p, unsigned mask) {
  leader = __builtin_ctz(__ballot_sync(mask, 1));
  p = leader == ptx_register_laneid();
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_nanosleep(Register /*nanoseconds*/) {
  yield_thread();
}

}  // namespace warpdiff::detail::instructions
