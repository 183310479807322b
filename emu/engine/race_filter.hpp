#pragma once

// The race filter is the cheap first stage of race detection (emu/checks/races/races.hpp). For each
// granule of memory it keeps one cell, which summarises who has used the granule and how. A granule
// is a race candidate if two threads' accesses conflict with no barrier between them. The filter
// ignores fences, so it may flag a granule that has no race, but it misses no race.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <warpdiff/finding.hpp>

#include "emu/engine/mapping.hpp"
#include "emu/engine/operations.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail::emu::race_filter {

/// A set of the ways in which a granule has been used.
using Uses = std::uint64_t;
inline constexpr Uses plain_read = 1;
inline constexpr Uses plain_write = 2;
inline constexpr Uses atomic16 = 4;
inline constexpr Uses atomic32 = 8;
inline constexpr Uses atomic64 = 16;
/// This use is always combined with one of the three atomic uses above.
inline constexpr Uses block_scoped = 32;

// A granule's cell is one 64-bit word, which is 0 before the first access:
//   bits  0-5   the uses since the block's last barrier
//   bits  6-11  all uses
//   bits 12-21  the first thread that has used the granule since that barrier
//   bit  22     `several_threads`: another thread has used it too
//   bits 23-34  the block's phase; when this wraps round, it can only add a false candidate
//   bits 35-63  the only block that has used the granule, plus 1, or `several_blocks`
inline constexpr int all_uses_shift = 6;
inline constexpr int thread_shift = 12;
inline constexpr int phase_shift = 23;
inline constexpr int block_shift = 35;
inline constexpr std::uint64_t uses_mask = 63;
inline constexpr std::uint64_t phase_mask = 4095;
inline constexpr std::uint64_t several_threads = std::uint64_t{1024} << thread_shift;
inline constexpr std::uint64_t several_blocks = ~std::uint64_t{0} << block_shift;

constexpr std::uint64_t owner_of(std::uint64_t block, std::uint32_t phase, std::uint32_t thread) {
  return (block + 1) << block_shift | (phase & phase_mask) << phase_shift |
         std::uint64_t{thread} << thread_shift;
}

/// The use that an access makes of a granule. Volatile accesses count as plain ones.
constexpr Uses use_of(Operation operation, std::size_t size, Scope scope) {
  if (operation != Operation::atomic) {
    return operation == Operation::read ? plain_read : plain_write;
  }
  const Uses narrow = scope < Scope::device ? block_scoped : 0;
  switch (size) {
    case 2:
      return atomic16 | narrow;
    case 4:
      return atomic32 | narrow;
    case 8:
      return atomic64 | narrow;
    default:
      return plain_write;  // Other sizes are too rare for a use of their own.
  }
}

/// Whether different threads can use a granule in all these ways with no race.
constexpr bool are_compatible(Uses uses) {
  // std::has_single_bit would be a library call, since the build does not assume popcnt.
  return uses != plain_write && (uses & (uses - 1)) == 0;
}

struct Step {
  std::uint64_t cell;
  bool is_candidate;
};

/// Whether several threads of the owner's block have read a granule since the last barrier, and
/// none has done more. A further read then leaves the cell unchanged.
constexpr bool is_only_read(std::uint64_t cell, std::uint64_t owner) {
  constexpr std::uint64_t ignored = several_threads - (std::uint64_t{1} << all_uses_shift);
  return ((cell ^ owner) & ~ignored) == (several_threads | plain_read);
}

/// Computes the next state of a cell that no other block has used.
[[gnu::always_inline]] inline Step step_within_block(std::uint64_t cell, std::uint64_t owner,
                                                     Uses use) {
  const std::uint64_t differs = cell ^ owner;
  // If the thread bits differ at all, the addition carries into the `several_threads` flag.
  const std::uint64_t carried = differs + several_threads - (std::uint64_t{1} << thread_shift);
  const std::uint64_t joined = cell | (carried & several_threads);
  const std::uint64_t renewed = (cell & uses_mask << all_uses_shift) | owner;
  const bool is_recent = differs < std::uint64_t{1} << phase_shift;
  const std::uint64_t next = (is_recent ? joined : renewed) | use << all_uses_shift | use;
  const Uses own = use & ~block_scoped;
  const Uses incompatible = own == plain_write ? uses_mask : uses_mask & ~block_scoped & ~own;
  return {next, (next & (several_threads | incompatible)) > several_threads};
}

/// Computes the next state of a cell after one more access.
[[gnu::always_inline]] inline Step step(std::uint64_t cell, std::uint64_t owner, Uses use) {
  if (cell != 0 && (cell ^ owner) >> block_shift != 0) [[unlikely]] {
    const Uses all = (cell >> all_uses_shift & uses_mask) | use;
    return {several_blocks | all << all_uses_shift, !are_compatible(all)};
  }
  return step_within_block(cell, owner, use);
}

/// Adds a use to a cell, and returns whether it may race. Repeating the call changes nothing.
[[gnu::always_inline]] inline bool update_cell(std::uint64_t& storage, bool is_contended,
                                               std::uint64_t owner, Uses use) {
  const std::atomic_ref cell(storage);
  std::uint64_t seen = cell.load(std::memory_order_relaxed);
  for (;;) {
    const Step next = step(seen, owner, use);
    if (next.cell == seen) {
      return next.is_candidate;
    }
    if (!is_contended) {
      cell.store(next.cell, std::memory_order_relaxed);
      return next.is_candidate;
    }
    // If two workers update a cell at once, the loser retries and so sees the winner's access.
    if (cell.compare_exchange_weak(seen, next.cell, std::memory_order_relaxed)) {
      return next.is_candidate;
    }
  }
}

}  // namespace warpdiff::detail::emu::race_filter

namespace warpdiff::detail::emu {

// The race filter for a large buffer of bytes, where 64-bit cells would take too much memory. Its
// 32-bit cells tell fewer uses and fewer phases apart, which can only add false candidates.

// A byte's cell is 0 before the first access:
//   bits 0-1  the uses since the block's last barrier, or 0 once several blocks have used it
//   bits 2-3  all uses
//   bit  4    a second thread has used the byte since that barrier
//   the rest  the first thread, the phase and the block; the phase gets the bits left over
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

  /// Adds a use to a byte's cell, and returns whether it may race. Repeating it changes nothing.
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
  /// Stands for any other use, or for a read and a word atomic together.
  static constexpr std::uint64_t conflicting = read | word_atomic;
  static constexpr int all_uses_shift = 2;
  static constexpr std::uint64_t all_uses = conflicting << all_uses_shift;
  static constexpr std::uint64_t several_threads = 16;
  static constexpr int thread_shift = 5;

  static int bits_for(std::uint64_t count) { return static_cast<int>(std::bit_width(count - 1)); }

  static std::uint64_t pack(race_filter::Uses use) {
    if (use == race_filter::plain_read) {
      return read;
    }
    return use == race_filter::atomic32 ? word_atomic : conflicting;
  }

  static bool is_candidate(Cell cell) {
    const bool several_blocks = (cell & conflicting) == 0;
    const std::uint64_t signs = several_blocks ? all_uses : several_threads | conflicting;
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
    if (cell != 0 && ((cell & conflicting) == 0 || differs >> block_shift_ != 0)) {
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

/// Summarises a granule's accesses since the block's last barrier. It starts as all zeros.
struct WarpCell {
  static constexpr std::uint32_t several_warps = ~0U;

  struct Users {
    std::uint32_t lanes;
    std::uint32_t uses;

    void add(std::uint32_t lane, race_filter::Uses use) {
      lanes |= lane;
      uses |= static_cast<std::uint32_t>(use & ~race_filter::block_scoped);
    }
  };

  /// The number of the latest barrier or __syncwarp that any of the granule's users had passed.
  std::uint32_t sync;
  std::uint32_t warp;
  Users all;
  /// The users whose accesses are not known to come before that sync.
  Users unordered;
};

/// The race filter for one block's shared memory, in a kernel that calls __syncwarp. It is slower
/// than the usual filter, but knows that a __syncwarp orders the lanes which take part.
class WarpFilter {
 public:
  explicit WarpFilter(std::size_t threads) : latest_(threads) {}

  void start_block() {
    if (has_synced_) {
      std::ranges::fill(latest_, Sync{});
    }
    has_synced_ = false;
    syncs_ = 0;
    barrier();
  }

  void barrier() { barrier_ = ++syncs_; }

  /// `ended` holds the lanes in the mask that have already ended.
  void sync_warp(unsigned warp, unsigned arrived, unsigned ended) {
    has_synced_ = true;
    const Sync sync{++syncs_, arrived | ended};
    for_each_lane(arrived, [&](unsigned lane) { latest_[warp * warp_size + lane] = sync; });
  }

  /// Adds a thread's use to a cell, and returns whether it may race. Repeating it changes nothing.
  bool update(WarpCell& cell, std::uint32_t rank, race_filter::Uses use) const {
    const std::uint32_t warp = rank / warp_size;
    const std::uint32_t lane = 1U << rank % warp_size;
    const std::uint32_t sync = std::max(latest_[rank].number, barrier_);
    if (cell.sync < barrier_) {
      cell = {sync, warp};
    }
    if (cell.warp != warp) {
      cell.warp = WarpCell::several_warps;
      cell.unordered = {~0U, cell.all.uses};
    } else if (cell.sync != sync) {
      const bool has_synced_with_all =
          cell.sync < sync && (cell.all.lanes & ~latest_[rank].lanes) == 0;
      cell.unordered = has_synced_with_all ? WarpCell::Users{} : cell.all;
      cell.sync = std::max(cell.sync, sync);
    }
    cell.all.add(lane, use);
    cell.unordered.add(lane, use);
    return cell.unordered.lanes != lane && !race_filter::are_compatible(cell.unordered.uses);
  }

 private:
  /// Barriers and warp syncs share one numbering, from 1, in the order in which they happen.
  struct Sync {
    std::uint32_t number = 0;
    std::uint32_t lanes = 0;
  };

  /// Each thread's latest sync.
  std::vector<Sync> latest_;
  bool has_synced_ = false;
  std::uint32_t syncs_ = 0;
  std::uint32_t barrier_ = 0;
};

}  // namespace warpdiff::detail::emu
