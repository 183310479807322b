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

WARPDIFF_DETAIL_INLINE void __barrier_sync(unsigned /*name*/) {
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

/// Counts an event for a profiler, and there is none.
WARPDIFF_DETAIL_INLINE void __prof_trigger(int /*counter*/) {}

// The emulator finishes one launch before it starts the next, so a dependent launch never waits.

WARPDIFF_DETAIL_INLINE void cudaGridDependencySynchronize() {}

WARPDIFF_DETAIL_INLINE void cudaTriggerProgrammaticLaunchCompletion() {}
