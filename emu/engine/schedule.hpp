#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <warpdiff/options.hpp>

#include "emu/engine/device_memory.hpp"
#include "emu/engine/engine.hpp"
#include "emu/engine/random.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail {

/// Hands a grid's blocks to the workers, no more at once than the GPU could hold.
///
/// A schedule reorders blocks only within a wave of that many. GPUs start blocks in rising order,
/// and single-pass scans that wait for the block before them count on it.
class BlockQueue {
 public:
  BlockQueue(std::uint64_t grid_blocks, const RunSettings& settings);

  /// Room for one more resident block, if the GPU has any. One block after another may use it.
  bool take_residency();
  void return_residencies(std::uint64_t count) { resident_ -= count; }
  /// The linear index of the next block, unless all have started.
  std::optional<std::uint64_t> next();
  /// For when blocks wait for others: a shuffle gives way to rising order, in which few need be
  /// resident at once.
  void stop_shuffling();
  [[nodiscard]] std::uint64_t count() const { return block_count_; }
  [[nodiscard]] std::uint64_t started() const {
    return std::min(started_ & ~in_order, block_count_);
  }
  [[nodiscard]] bool all_started() const { return started() == block_count_; }

 private:
  /// A flag in `started_`.
  static constexpr std::uint64_t in_order = std::uint64_t{1} << 63;

  [[nodiscard]] std::uint64_t block_at(std::uint64_t position) const;
  [[nodiscard]] std::uint64_t block_in_order_at(std::uint64_t position);

  std::span<const std::uint64_t> sample_;
  std::uint64_t block_count_;
  std::uint64_t most_resident_;
  Schedule schedule_;
  std::uint64_t seed_;
  std::mutex mutex_;
  /// The position at which shuffling stopped, and the rest of its wave.
  std::uint64_t first_in_order_ = 0;
  std::vector<std::uint64_t> rest_of_wave_;
  /// In a cache line of their own, since every worker writes them.
  alignas(128) std::atomic<std::uint64_t> started_ = 0;
  std::atomic<std::uint64_t> resident_ = 0;
};

/// The order in which a block's threads start. A random one keeps a warp's lanes together, which
/// keeps neighbouring accesses in the cache.
class ThreadOrder {
 public:
  ThreadOrder(Schedule schedule, std::uint64_t seed);

  void arrange(std::span<Thread> threads, Random& random, std::span<Thread*> order) const;

 private:
  void shuffle(std::span<Thread> threads, Random& random, std::span<Thread*> order) const;

  Schedule schedule_;
  /// Each warp draws one of these, and a mask to change it by. A shuffle of its own would take as
  /// long as a short kernel does.
  std::array<std::array<std::uint8_t, warp_size>, 32> lane_orders_{};
};

/// Takes a cache line from other cores at once. Else it would come twice: to read, and to write.
inline void prefetch_to_write(Address address) {
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/// The processor cannot guess a random order of blocks and threads. This guesses for it that each
/// buffer is shared out evenly among the grid's threads, row by row.
class Prefetcher {
 public:
  Prefetcher(const Job& job, const DeviceMemory& memory);

  /// Brings a block's share into the cache, with its shadow state.
  void fetch_for(uint3 block) const;

 private:
  struct Stream {
    LoadedRange memory;
    std::size_t bytes_per_thread;
  };

  uint3 block_size_;
  uint3 grid_size_;
  std::vector<Stream> streams_;
};

}  // namespace warpdiff::detail
