#pragma once
#pragma GCC system_header

// Shuffles, votes, matches and reductions across a warp.

#include "runtime_calls.hpp"
#include "support.hpp"

namespace warpdiff::detail {

template <class T>
WARPDIFF_DETAIL_INLINE T shuffle(WarpOperation operation, unsigned mask, T value, unsigned lane,
                                 int width) {
  const std::uint64_t bits = detail::to_bits(value);
  return from_bits<T>(warp_collective(operation, mask, bits, static_cast<int>(lane), width));
}

/// An operation that makes one 32-bit result of every lane's value.
template <class T>
WARPDIFF_DETAIL_INLINE unsigned combine_lanes(WarpOperation operation, unsigned mask, T value) {
  return static_cast<unsigned>(warp_collective(operation, mask, to_bits(value), 0, 32));
}

}  // namespace warpdiff::detail

WARPDIFF_DETAIL_INLINE void __syncwarp(unsigned mask = 0xffffffff) {
  warpdiff::detail::combine_lanes(warpdiff::detail::WarpOperation::sync, mask, 0);
}

WARPDIFF_DETAIL_INLINE unsigned __activemask() {
  return warpdiff::detail::combine_lanes(warpdiff::detail::WarpOperation::active_mask, 0, 0);
}

#define WARPDIFF_DETAIL_VOTE(Result, name, operation)                                          \
  WARPDIFF_DETAIL_INLINE Result name(unsigned mask, int predicate) {                           \
    using namespace warpdiff::detail;                                                          \
    return static_cast<Result>(combine_lanes(WarpOperation::operation, mask, predicate != 0)); \
  }

WARPDIFF_DETAIL_VOTE(unsigned, __ballot_sync, ballot)
WARPDIFF_DETAIL_VOTE(int, __all_sync, vote_all)
WARPDIFF_DETAIL_VOTE(int, __any_sync, vote_any)
WARPDIFF_DETAIL_VOTE(int, __uni_sync, vote_uniform)

#define WARPDIFF_DETAIL_REDUCE(T, name, operation)                               \
  WARPDIFF_DETAIL_INLINE T name(unsigned mask, T value) {                        \
    using namespace warpdiff::detail;                                            \
    return static_cast<T>(combine_lanes(WarpOperation::operation, mask, value)); \
  }

#if WARPDIFF_DETAIL_OFFERED_FROM(800)
WARPDIFF_DETAIL_REDUCE(int, __reduce_add_sync, reduce_add)
WARPDIFF_DETAIL_REDUCE(int, __reduce_min_sync, reduce_min_signed)
WARPDIFF_DETAIL_REDUCE(int, __reduce_max_sync, reduce_max_signed)
WARPDIFF_DETAIL_REDUCE(unsigned, __reduce_add_sync, reduce_add)
WARPDIFF_DETAIL_REDUCE(unsigned, __reduce_min_sync, reduce_min_unsigned)
WARPDIFF_DETAIL_REDUCE(unsigned, __reduce_max_sync, reduce_max_unsigned)
WARPDIFF_DETAIL_REDUCE(unsigned, __reduce_and_sync, reduce_and)
WARPDIFF_DETAIL_REDUCE(unsigned, __reduce_or_sync, reduce_or)
WARPDIFF_DETAIL_REDUCE(unsigned, __reduce_xor_sync, reduce_xor)
#endif

#define WARPDIFF_DETAIL_SHUFFLE(T, name, operation, Lane)                                     \
  WARPDIFF_DETAIL_INLINE T name(unsigned mask, T value, Lane lane, int width = 32) {          \
    return warpdiff::detail::shuffle(warpdiff::detail::WarpOperation::operation, mask, value, \
                                     static_cast<unsigned>(lane), width);                     \
  }

/// Expands DEFINE(T, function, operation, type of its lane argument) for the four shuffles.
#define WARPDIFF_DETAIL_SHUFFLES(DEFINE, T)           \
  DEFINE(T, __shfl_sync, shuffle_index, int)          \
  DEFINE(T, __shfl_up_sync, shuffle_up, unsigned)     \
  DEFINE(T, __shfl_down_sync, shuffle_down, unsigned) \
  DEFINE(T, __shfl_xor_sync, shuffle_xor, int)

#define WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(T)                                              \
  WARPDIFF_DETAIL_SHUFFLES(WARPDIFF_DETAIL_SHUFFLE, T)                                       \
  WARPDIFF_DETAIL_INLINE unsigned __match_any_sync(unsigned mask, T value) {                 \
    using namespace warpdiff::detail;                                                        \
    return combine_lanes(WarpOperation::match_any, mask, value);                             \
  }                                                                                          \
  WARPDIFF_DETAIL_INLINE unsigned __match_all_sync(unsigned mask, T value, int* all_equal) { \
    using namespace warpdiff::detail;                                                        \
    const unsigned lanes = combine_lanes(WarpOperation::match_all, mask, value);             \
    *all_equal = lanes != 0;                                                                 \
    return lanes;                                                                            \
  }

WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(int)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(unsigned)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(long)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(unsigned long)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(long long)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(unsigned long long)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(float)
WARPDIFF_DETAIL_SHUFFLES_AND_MATCHES(double)
