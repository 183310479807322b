#pragma once
#pragma GCC system_header

// PTX's barriers in shared memory, and its asynchronous copies.

#include <string.h>

#include "../memory.hpp"
#include "registers.hpp"

/// The toolkit redeclares this function in its own namespaces, so calls of it are never inlined.
extern "C" inline __attribute__((used)) std::uint32_t __nvvm_get_smem_pointer(void* address) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(address));
}

namespace warpdiff::detail::instructions {

// An mbarrier is one word that packs three counts and a phase bit. Each operation adds to the word.
namespace mbarrier {

inline constexpr Register count_mask = (1 << 20) - 1;
/// Each constant is the value 1 in one field of the word. `pending` counts the arrivals that this
/// phase still needs, `expected` the arrivals of a whole phase, and `bytes` the bytes in flight.
inline constexpr Register pending = 1;
inline constexpr Register expected = Register{1} << 20;
inline constexpr Register phase = Register{1} << 40;
inline constexpr Register bytes = Register{1} << 41;

inline std::uint64_t changed(std::uint64_t old, std::uint64_t change, std::uint64_t /*unused*/) {
  const std::uint64_t word = old + change;
  const bool completes = (word & count_mask) == 0 && word / bytes == 0;
  return completes ? (word ^ phase) + (word / expected & count_mask) : word;
}

/// Adds `by` to a barrier. Returns the old word, which serves as the token of an arrival.
WARPDIFF_DETAIL_INLINE Register change(Register barrier, Register by,
                                       MemoryOrder order = MemoryOrder::release) {
  return atomic_operation(__cvta_shared_to_generic(barrier),
                          {AtomicKind::update, sizeof(Register), Scope::block, order}, changed, by,
                          0);
}

WARPDIFF_DETAIL_INLINE bool has_left_phase(Register barrier, Register token) {
  const Register word = atomic_operation(
      __cvta_shared_to_generic(barrier),
      {AtomicKind::load, sizeof(Register), Scope::block, MemoryOrder::acquire}, nullptr, 0, 0);
  return ((word ^ token) & phase) != 0;
}

}  // namespace mbarrier

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_init_shared(Register barrier, Register count) {
  *static_cast<Register*>(__cvta_shared_to_generic(barrier)) =
      count * (mbarrier::pending + mbarrier::expected);
}

/// This is not checked as a write, since cuda::pipeline does it without synchronising.
template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_inval_shared(Register /*barrier*/) {}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_arrive_shared(Register& token, Register barrier) {
  token = mbarrier::change(barrier, -mbarrier::pending);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_arrive_shared(Register& token, Register barrier,
                                                       Register count) {
  token = mbarrier::change(barrier, -count * mbarrier::pending);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_arrive_noComplete_shared(Register& token, Register barrier,
                                                                  Register count) {
  ptx_mbarrier_arrive_shared<F>(token, barrier, count);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_arrive_drop_shared(Register& token, Register barrier) {
  token = mbarrier::change(barrier, -mbarrier::pending - mbarrier::expected);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_expect_tx_shared(Register barrier, Register bytes) {
  mbarrier::change(barrier, bytes * mbarrier::bytes, MemoryOrder::relaxed);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_mbarrier_arrive_expect_tx_shared(Register& token, Register barrier,
                                                                 Register bytes) {
  token = mbarrier::change(barrier, bytes * mbarrier::bytes - mbarrier::pending);
}

#define WARPDIFF_DETAIL_PTX_WAIT(name, token)                                             \
  template <class F>                                                                      \
  WARPDIFF_DETAIL_INLINE void ptx_mbarrier_##name##_shared(Register& p, Register barrier, \
                                                           Register state) {              \
    p = mbarrier::has_left_phase(barrier, token);                                         \
  }                                                                                       \
  template <class F>                                                                      \
  WARPDIFF_DETAIL_INLINE void ptx_mbarrier_##name##_shared(                               \
      Register& p, Register barrier, Register state, Register /*nanoseconds*/) {          \
    p = mbarrier::has_left_phase(barrier, token);                                         \
  }

WARPDIFF_DETAIL_PTX_WAIT(test_wait, state)
WARPDIFF_DETAIL_PTX_WAIT(try_wait, state)
WARPDIFF_DETAIL_PTX_WAIT(test_wait_parity, state != 0 ? mbarrier::phase : 0)
WARPDIFF_DETAIL_PTX_WAIT(try_wait_parity, state != 0 ? mbarrier::phase : 0)

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cp_async_shared(Register destination, Register source,
                                                Register bytes, Register source_bytes) {
  start_copy(__cvta_shared_to_generic(destination), from_bits<void*>(source), bytes, source_bytes);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cp_async_commit_group() {
  commit_copies();
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cp_async_wait_group(unsigned most_pending) {
  finish_copies(most_pending);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cp_async_wait_all() {
  commit_copies();
  finish_copies(0);
}

// A copy that a barrier tracks finishes at once. The barrier orders it before other threads.

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cp_async_mbarrier_arrive_shared(Register barrier) {
  ptx_cp_async_wait_all<F>();
  mbarrier::change(barrier, 0);
}

template <class F>
WARPDIFF_DETAIL_INLINE void ptx_cp_async_bulk_shared_mbarrier_complete_tx_bytes(
    Register destination, Register source, Register bytes, Register barrier) {
  ::memcpy(__cvta_shared_to_generic(destination), from_bits<void*>(source), bytes);
  mbarrier::change(barrier, -bytes * mbarrier::bytes);
}

}  // namespace warpdiff::detail::instructions
