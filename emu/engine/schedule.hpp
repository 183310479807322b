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

namespace warpdiff::detail::emu {

/// Hands a grid's blocks to the workers, no more at once than the GPU could hold. In a launch with
/// clusters, each of its blocks stands for a whole cluster.
///
/// A schedule reorders blocks only within a wave, which is as many blocks as the GPU holds. GPUs
/// start blocks in rising order, and single-pass scans that wait for the previous block rely on it.
class BlockQueue {
 public:
  BlockQueue(const Launch& shape, const RunSettings& settings);

  /// Reserves room on the GPU for one more resident block. Returns false if the GPU is full.
  bool take_residency();
  void return_residencies(std::uint64_t count) { resident_ -= count; }
  /// The linear index of the next block, unless all have started.
  std::optional<std::uint64_t> next();
  /// Starts the remaining blocks in rising order. Call it when blocks wait for other blocks, since
  /// few of them need to be resident at once in that order.
  void stop_shuffling();
  [[nodiscard]] std::uint64_t count() const { return block_count_; }
  [[nodiscard]] std::uint64_t started() const {
    return std::min(started_ & ~in_order, block_count_);
  }
  [[nodiscard]] bool all_started() const { return started() == block_count_; }

 private:
  /// This bit is set in `started_` once shuffling has stopped.
  static constexpr std::uint64_t in_order = std::uint64_t{1} << 63;

  [[nodiscard]] std::uint64_t block_at(std::uint64_t position) const;
  [[nodiscard]] std::uint64_t block_in_order_at(std::uint64_t position);

  const RunSettings& settings_;
  std::vector<std::uint64_t> sample_;
  std::uint64_t block_count_;
  std::uint64_t most_resident_;
  std::mutex mutex_;
  /// The position at which shuffling stopped, and the blocks left in that wave, sorted.
  std::uint64_t first_in_order_ = 0;
  std::vector<std::uint64_t> rest_of_wave_;
  /// These two counters have a cache line of their own, since every worker writes them.
  alignas(128) std::atomic<std::uint64_t> started_ = 0;
  std::atomic<std::uint64_t> resident_ = 0;
};

/// The order in which a block's threads start. A random order keeps each warp's lanes together, so
/// that neighbouring accesses stay in the cache.
class ThreadOrder {
 public:
  ThreadOrder(Schedule schedule, std::uint64_t seed);

  void arrange(std::span<Thread> threads, Random& random, std::span<Thread*> order) const;

 private:
  void shuffle(std::span<Thread> threads, Random& random, std::span<Thread*> order) const;

  Schedule schedule_;
  /// Each warp picks one of these shuffled orders, and a mask to XOR it with. Shuffling each warp
  /// afresh would take as long as running a short kernel.
  std::array<std::array<std::uint8_t, warp_size>, 32> lane_orders_{};
};

/// Fetches a cache line for writing. A plain read and then a write would fetch it twice.
inline void prefetch_to_write(Address address) {
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/// Prefetches the memory that a block is likely to use, which the processor cannot predict in a
/// random schedule. It assumes that each buffer is divided evenly among the threads, row by row.
class Prefetcher {
 public:
  Prefetcher(const Job& job, const DeviceMemory& memory);

  /// Brings a block's share of each large buffer into the cache, with its shadow memory.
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

}  // namespace warpdiff::detail::emu
