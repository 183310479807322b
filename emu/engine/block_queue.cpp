#include "emu/engine/block_queue.hpp"

#include <algorithm>
#include <numeric>

#include "emu/engine/random.hpp"

namespace warpdiff::detail {

BlockQueue::BlockQueue(std::uint64_t grid_blocks, const RunSettings& settings)
    : sample_(settings.sample),
      block_count_(sample_.empty() ? grid_blocks : sample_.size()),
      most_resident_(settings.most_resident_blocks),
      schedule_(settings.schedule),
      seed_(settings.seed) {}

bool BlockQueue::take_residency() {
  if (++resident_ <= most_resident_) {
    return true;
  }
  --resident_;
  return false;
}

std::optional<std::uint64_t> BlockQueue::next() {
  const std::uint64_t ticket = started_++;
  const std::uint64_t position = ticket & ~in_order;
  if (position >= block_count_) {
    return std::nullopt;
  }
  const std::uint64_t block = ticket == position ? block_at(position) : block_in_order_at(position);
  return sample_.empty() ? block : sample_[block];
}

void BlockQueue::stop_shuffling() {
  if (schedule_ == Schedule::forward || schedule_ == Schedule::reverse) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  const std::uint64_t ticket = started_.fetch_or(in_order);
  if ((ticket & in_order) != 0) {
    return;
  }
  first_in_order_ = ticket;
  for (std::uint64_t position = ticket; position < block_count_ && position % most_resident_ != 0;
       ++position) {
    rest_of_wave_.push_back(block_at(position));
  }
  std::ranges::sort(rest_of_wave_);
}

std::uint64_t BlockQueue::block_in_order_at(std::uint64_t position) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t later = position - first_in_order_;
  return later < rest_of_wave_.size() ? rest_of_wave_[later] : position;
}

std::uint64_t BlockQueue::block_at(std::uint64_t position) const {
  if (schedule_ == Schedule::forward) {
    return position;
  }
  const std::uint64_t within = position % most_resident_;
  const std::uint64_t wave = position - within;
  const std::uint64_t wave_size = std::min(most_resident_, block_count_ - wave);
  if (schedule_ == Schedule::reverse) {
    return wave + wave_size - 1 - within;
  }
  // A stride that is coprime with the wave's size visits each of its blocks once.
  Random random(mix(seed_, wave));
  const std::uint64_t start = random.below(wave_size);
  std::uint64_t stride = random.below(wave_size) + 1;
  while (std::gcd(stride, wave_size) != 1) {
    ++stride;
  }
  return wave + (start + within * stride) % wave_size;
}

}  // namespace warpdiff::detail
