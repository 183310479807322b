#pragma once

#include <vector_types.h>

#include <array>
#include <cstdint>
#include <vector>

#include "core/model/address_space.hpp"
#include "emu/engine/operations.hpp"

namespace warpdiff::detail::emu {

class Block;

/// A place in a kernel's code, which only the executor can interpret. In the source executor it is
/// a return address, and so points just past the instruction that it stands for.
using CodeAddress = Address;

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned most_threads_per_block = 1024;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

/// Calls visit(lane) for each lane of a mask, in rising order.
template <class Visit>
void for_each_lane(unsigned mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) {
    visit(static_cast<unsigned>(__builtin_ctz(mask)));
  }
}

struct WarpRequest {
  WarpOperation operation = WarpOperation::sync;
  unsigned mask = 0;
  std::uint64_t value = 0;
  int lane = 0;
  int width = 0;
};

/// A call of a function that was not inlined.
struct Call {
  CodeAddress site = 0;
  /// A code address inside the function that was called.
  CodeAddress callee = 0;
  /// The GPU stack that this call and its callers use together.
  std::size_t device_stack_bytes = 0;
  std::uint64_t callers_call_path = 0;
};

/// The state that tells a thread which is polling from a thread which is working.
struct SpinState {
  /// Hashes of the thread's latest polls, each over the site, the address and the value.
  std::array<std::uint32_t, 4> polls{};
  std::uint32_t repeats = 0;
  /// The low bits of the worker's count of plain accesses at the last poll.
  std::uint32_t accesses = 0;
};

/// One CUDA thread. The members are ordered by use: a barrier touches only the first cache line,
/// and most kernels never touch the third.
struct alignas(64) Thread {
  enum class State : std::uint8_t { unstarted, ready, spinning, at_barrier, at_warp, ended };

  Block* block = nullptr;
  /// Where the executor has saved the thread while it waits. The engine never reads this.
  void* context = nullptr;
  uint3 index{};
  /// The thread's linear index in its block, with x varying fastest.
  std::uint32_t rank = 0;
  State state = State::unstarted;
  /// A fault ended the thread before it returned.
  bool faulted = false;
  /// Must be set by any code that changes `call_path`, `clock` or a member after `clock`.
  bool needs_full_reset = false;
  /// The thread was running when the run was halted.
  bool was_interrupted = false;
  /// Counts the atomics, fences and warp operations since the thread last yielded because of them.
  std::uint16_t operations = 0;
  /// Where the thread last waited or yielded.
  CodeAddress site = 0;
  CodeAddress last_write = 0;
  /// A hash of the calls that the thread is in. It is 0 in the kernel function itself.
  std::uint64_t call_path = 0;

  /// The value of `call_path` at `last_write`.
  std::uint64_t last_write_call_path = 0;
  /// The memory that holds the thread's local variables.
  AddressRange stack;
  WarpRequest request;
  /// The result of the warp operation that the thread last waited in.
  std::uint64_t result = 0;
  std::uint64_t clock = 0;

  /// The latest misaligned object that the thread referred to. `size` is the alignment it needs.
  AddressRange misaligned;
  /// The calls that the thread is in, outermost first, without the call of the kernel itself.
  std::vector<Call> calls;
  SpinState spin;

  /// Prepares the thread to start in another block.
  void reset() {
    if (needs_full_reset) [[unlikely]] {
      call_path = 0;
      clock = 0;
      misaligned = {};
      calls.clear();
      spin = {};
    }
    state = State::unstarted;
    faulted = false;
    needs_full_reset = false;
    operations = 0;
    site = 0;
    last_write = 0;
  }

  [[nodiscard]] unsigned lane() const { return rank % warp_size; }
  [[nodiscard]] unsigned warp() const { return rank / warp_size; }
};

}  // namespace warpdiff::detail::emu
