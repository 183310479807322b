#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "emu/engine/engine.hpp"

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

}  // namespace warpdiff::detail
