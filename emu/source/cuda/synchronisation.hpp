#pragma once
#pragma GCC system_header

// Block barriers, fences, time and traps.

#include <time.h>

#include "runtime_calls.hpp"
#include "support.hpp"

namespace warpdiff::detail {

clock_t c_library_clock() noexcept __asm__("clock");

struct BarrierVotes {
  std::uint32_t arrived;
  std::uint32_t in_favour;
};

WARPDIFF_DETAIL_INLINE BarrierVotes vote_at_barrier(int predicate) {
  const std::uint64_t counts = block_barrier(predicate != 0);
  return {static_cast<std::uint32_t>(counts >> 32), static_cast<std::uint32_t>(counts)};
}

}  // namespace warpdiff::detail

WARPDIFF_DETAIL_INLINE void __syncthreads() {
  warpdiff::detail::block_barrier(false);
}

// The barrier of thread_block::sync(), which threads may reach from different places. It is not
// `artificial`, so that the barrier check finds its frame.
inline __attribute__((always_inline)) void __barrier_sync(unsigned /*name*/) {
  __syncthreads();
}

WARPDIFF_DETAIL_INLINE int __syncthreads_count(int predicate) {
  return static_cast<int>(warpdiff::detail::vote_at_barrier(predicate).in_favour);
}

WARPDIFF_DETAIL_INLINE int __syncthreads_and(int predicate) {
  const auto votes = warpdiff::detail::vote_at_barrier(predicate);
  return votes.in_favour == votes.arrived;
}

WARPDIFF_DETAIL_INLINE int __syncthreads_or(int predicate) {
  return warpdiff::detail::vote_at_barrier(predicate).in_favour != 0;
}

WARPDIFF_DETAIL_INLINE void __threadfence_block() {
  warpdiff::detail::memory_fence(warpdiff::detail::Scope::block);
}

WARPDIFF_DETAIL_INLINE void __threadfence() {
  warpdiff::detail::memory_fence(warpdiff::detail::Scope::device);
}

WARPDIFF_DETAIL_INLINE void __threadfence_system() {
  warpdiff::detail::memory_fence(warpdiff::detail::Scope::system);
}

WARPDIFF_DETAIL_INLINE void __nanosleep(unsigned /*nanoseconds*/) {
  warpdiff::detail::yield_thread();
}

WARPDIFF_DETAIL_INLINE long long clock64() {
  return static_cast<long long>(warpdiff::detail::read_clock());
}

/// The GPU's clock in a kernel, and the C library's in host code.
WARPDIFF_DETAIL_REPLACEMENT __attribute__((always_inline, artificial)) clock_t clock() noexcept {
  const bool in_kernel = warpdiff::detail::is_local_address(__builtin_frame_address(0));
  return in_kernel ? clock64() : warpdiff::detail::c_library_clock();
}

[[noreturn]] WARPDIFF_DETAIL_INLINE void __trap() {
  warpdiff::detail::trap_thread();
}

/// With no debugger attached, a breakpoint ends the launch as a trap does.
WARPDIFF_DETAIL_INLINE void __brkpt() {
  warpdiff::detail::trap_thread();
}

/// There is no profiler in the emulator, so this does nothing.
WARPDIFF_DETAIL_INLINE void __prof_trigger(int /*counter*/) {}

// The emulator finishes one launch before it starts the next, so a dependent launch never waits.

WARPDIFF_DETAIL_INLINE void cudaGridDependencySynchronize() {}

WARPDIFF_DETAIL_INLINE void cudaTriggerProgrammaticLaunchCompletion() {}

// Shuffles, votes, matches and reductions across a warp.

namespace warpdiff::detail {

template <class T>
WARPDIFF_DETAIL_INLINE T shuffle(WarpOperation operation, unsigned mask, T value, unsigned lane,
                                 int width) {
  const std::uint64_t bits = detail::to_bits(value);
  return from_bits<T>(warp_collective(operation, mask, bits, static_cast<int>(lane), width));
}

/// Runs a warp operation that computes one 32-bit result from the values of all lanes.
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
