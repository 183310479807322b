#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/model/address_space.hpp"
#include "emu/engine/operations.hpp"

namespace warpdiff::detail {

class Block;

/// A place in a kernel's code, which only the executor can interpret. In the source executor it is
/// a return address, and so points just past the instruction that it stands for.
using CodeAddress = Address;

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned most_threads_per_block = 1024;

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
  /// The entry hook of the function that was called.
  CodeAddress callee = 0;
  /// What this call and those that led to it take of the GPU's stack.
  std::size_t device_stack_bytes = 0;
  std::uint64_t callers_call_path = 0;
};

/// What tells a thread that is waiting for another from one that is working.
struct SpinState {
  /// Digests of its latest polls: place, address and value.
  std::array<std::uint32_t, 4> polls{};
  std::uint32_t repeats = 0;
  /// The low bits of the worker's count of plain accesses at the last poll.
  std::uint32_t accesses = 0;
};

/// It fills three cache lines. A barrier touches only the first, and most kernels never the third.
struct alignas(64) Thread {
  enum class State : std::uint8_t { unstarted, ready, spinning, at_barrier, at_warp, ended };

  Block* block = nullptr;
  /// Where the executor has saved the thread while it waits. The engine never reads this.
  void* context = nullptr;
  uint3 index{};
  /// Its place in the block, counting x first.
  std::uint32_t rank = 0;
  State state = State::unstarted;
  /// It was ended by a fault, and did not return.
  bool faulted = false;
  /// Set by whatever changes a member from `clock` on.
  bool needs_full_reset = false;
  /// The thread was running when the run was halted.
  bool was_interrupted = false;
  /// What Block::count_operation has counted since the thread last gave way for it.
  std::uint16_t operations = 0;
  /// Where it last gave way to another thread.
  CodeAddress site = 0;
  CodeAddress last_write = 0;
  /// A digest of the calls that it is in; 0 in the kernel itself.
  std::uint64_t call_path = 0;

  /// What `route` was at its last write.
  std::uint64_t last_write_call_path = 0;
  /// The memory that holds its local variables.
  AddressRange stack;
  WarpRequest request;
  /// Of the warp operation that it last waited in.
  std::uint64_t result = 0;
  std::uint64_t clock = 0;

  /// The start of the latest misaligned object that it referred to, as long as its alignment.
  AddressRange misaligned;
  /// Outermost first. The kernel's own call is not among them.
  std::vector<Call> calls;
  SpinState spin;

  /// Makes it ready to start in another block.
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
    last_write = 0;
  }

  [[nodiscard]] unsigned lane() const { return rank % warp_size; }
  [[nodiscard]] unsigned warp() const { return rank / warp_size; }
};

}  // namespace warpdiff::detail
