#pragma once

// The race screen for a large buffer of bytes, where a cell of the usual size for each would take
// too much memory. Its rule is screen_cell.hpp's, with fewer kinds of use and fewer phases. That
// only adds suspects.

#include <atomic>
#include <bit>
#include <cstdint>

#include "emu/engine/mapping.hpp"
#include "emu/engine/screen_cell.hpp"

namespace warpdiff::detail {

// A byte's cell is 0 before its first access:
//   bits 0-1  the uses since the block's last barrier, or none once several blocks have used it
//   bits 2-3  all uses
//   bit  4    another thread than the first has used it since that barrier
//   the rest  that first thread, the phase and the block; the phase gets what the others leave
class ByteFilter {
 public:
  struct Owner {
    std::uint64_t block;
    std::uint32_t phase;
    std::uint32_t thread;
  };

  /// Whether a cell can tell all of a launch's threads apart.
  static bool fits(std::uint64_t blocks, std::uint64_t block_threads) {
    return thread_shift + bits_for(block_threads) + bits_for(blocks) <= cell_bits;
  }

  ByteFilter(std::size_t bytes, std::uint64_t blocks, std::uint64_t block_threads)
      : cells_(bytes * sizeof(Cell)),
        phase_shift_(thread_shift + bits_for(block_threads)),
        block_shift_(cell_bits - bits_for(blocks)) {}

  /// Adds a use to a byte's cell, and tells whether it may race. Doing that twice changes nothing
  /// more.
  [[nodiscard]] bool update(std::size_t offset, Owner owner, race_filter::Uses use) const {
    const std::atomic_ref cell = cell_at(offset);
    Cell seen = cell.load(std::memory_order_relaxed);
    for (;;) {
      const auto next = static_cast<Cell>(step(seen, pack(owner), pack(use)));
      if (next == seen || cell.compare_exchange_weak(seen, next, std::memory_order_relaxed)) {
        return is_candidate(next);
      }
    }
  }

  [[nodiscard]] bool has_seen(std::size_t offset) const { return cell_at(offset) != 0; }

 private:
  using Cell = std::uint32_t;
  static constexpr int cell_bits = 32;

  static constexpr std::uint64_t read = 1;
  static constexpr std::uint64_t word_atomic = 2;
  /// Any other use, or both of those.
  static constexpr std::uint64_t clashing = read | word_atomic;
  static constexpr int all_uses_shift = 2;
  static constexpr std::uint64_t all_uses = clashing << all_uses_shift;
  static constexpr std::uint64_t several_threads = 16;
  static constexpr int thread_shift = 5;

  static int bits_for(std::uint64_t count) { return static_cast<int>(std::bit_width(count - 1)); }

  static std::uint64_t pack(race_filter::Uses use) {
    if (use == race_filter::plain_read) {
      return read;
    }
    return use == race_filter::atomic32 ? word_atomic : clashing;
  }

  static bool is_candidate(Cell cell) {
    const bool several_blocks = (cell & clashing) == 0;
    const std::uint64_t signs = several_blocks ? all_uses : several_threads | clashing;
    return (cell & signs) == signs;
  }

  [[nodiscard]] std::atomic_ref<Cell> cell_at(std::size_t offset) const {
    return std::atomic_ref(pointer_at<Cell>(cells_.range().begin)[offset]);
  }

  [[nodiscard]] std::uint64_t pack(Owner owner) const {
    const std::uint64_t below_block = (std::uint64_t{1} << block_shift_) - 1;
    return owner.block << block_shift_ |
           (std::uint64_t{owner.phase} << phase_shift_ & below_block) |
           owner.thread << thread_shift;
  }

  [[nodiscard]] std::uint64_t step(std::uint64_t cell, std::uint64_t owner,
                                   std::uint64_t use) const {
    const std::uint64_t differs = cell ^ owner;
    const std::uint64_t all = (cell & all_uses) | use << all_uses_shift;
    if (cell != 0 && ((cell & clashing) == 0 || differs >> block_shift_ != 0)) {
      return all;
    }
    if (cell == 0 || differs >> phase_shift_ != 0) {
      return owner | all | use;
    }
    return cell | (differs >> thread_shift != 0 ? several_threads : 0) | all | use;
  }

  Mapping cells_;
  int phase_shift_;
  int block_shift_;
};

}  // namespace warpdiff::detail
