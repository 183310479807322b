#include "emu/engine/schedule.hpp"

#include <numeric>
#include <set>

namespace warpdiff::detail::emu {

BlockQueue::BlockQueue(const Launch& shape, const RunSettings& settings)
    : settings_(settings),
      block_count_(volume(shape.grid) / volume(shape.cluster)),
      most_resident_(
          std::max<std::uint64_t>(settings.most_resident_blocks / volume(shape.cluster), 1)) {
  std::set<std::uint64_t> clusters;
  for (const std::uint64_t block : settings.sample) {
    clusters.insert(cluster_of_block(shape, block));
  }
  sample_.assign(clusters.begin(), clusters.end());
  block_count_ = sample_.empty() ? block_count_ : sample_.size();
}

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
  if (settings_.schedule == Schedule::forward || settings_.schedule == Schedule::reverse) {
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
  if (settings_.schedule == Schedule::forward) {
    return position;
  }
  const std::uint64_t within = position % most_resident_;
  const std::uint64_t wave = position - within;
  const std::uint64_t wave_size = std::min(most_resident_, block_count_ - wave);
  if (settings_.schedule == Schedule::reverse) {
    return wave + wave_size - 1 - within;
  }
  // A stride that is coprime with the wave's size visits each of its blocks once.
  Random random(mix(settings_.seed, wave));
  const std::uint64_t start = random.below(wave_size);
  std::uint64_t stride = random.below(wave_size) + 1;
  while (std::gcd(stride, wave_size) != 1) {
    ++stride;
  }
  return wave + (start + within * stride) % wave_size;
}

ThreadOrder::ThreadOrder(Schedule schedule, std::uint64_t seed) : schedule_(schedule) {
  Random random(mix(seed));
  for (auto& lanes : lane_orders_) {
    std::iota(lanes.begin(), lanes.end(), 0);
    random.shuffle(std::span<std::uint8_t>(lanes));
  }
}

void ThreadOrder::arrange(std::span<Thread> threads, Random& random,
                          std::span<Thread*> order) const {
  if (schedule_ == Schedule::random) {
    shuffle(threads, random, order);
    return;
  }
  std::ranges::transform(threads, order.begin(), [](Thread& thread) { return &thread; });
  if (schedule_ == Schedule::reverse) {
    std::ranges::reverse(order);
  }
}

void ThreadOrder::shuffle(std::span<Thread> threads, Random& random,
                          std::span<Thread*> order) const {
  std::array<std::uint8_t, most_threads_per_block / warp_size> all_warps{};
  const std::span warps = std::span(all_warps).first((threads.size() + warp_size - 1) / warp_size);
  std::iota(warps.begin(), warps.end(), 0);
  random.shuffle(warps);

  Thread** next = order.data();
  for (const std::size_t warp : warps) {
    const std::span lanes = threads.subspan(warp * warp_size);
    const std::size_t drawn = random.below(lane_orders_.size() * warp_size);
    for (const std::size_t unmasked : lane_orders_[drawn / warp_size]) {
      const std::size_t lane = unmasked ^ (drawn % warp_size);
      if (lane < lanes.size()) {
        *next++ = &lanes[lane];
      }
    }
  }
}

namespace {

constexpr std::size_t line_bytes = 64;
/// Prefetching more than this for one block would evict the lines that were fetched first.
constexpr std::size_t most_bytes_per_block = std::size_t{64} << 10;

/// Loads a byte from each cache line, since the processor drops prefetches when there are many.
void fetch_lines(const LoadedRange& memory, Address begin, Address end) {
  for (Address line = begin - begin % line_bytes; line < end; line += line_bytes) {
    if (memory.range.contains(line)) {
      if (!memory.is_input) {
        prefetch_to_write(line);
      }
      static_cast<void>(*pointer_at<const volatile std::uint8_t>(line));
    }
  }
}

}  // namespace

Prefetcher::Prefetcher(const Job& job, const DeviceMemory& memory)
    : block_size_(job.shape.block), grid_size_(job.shape.grid) {
  const std::uint64_t threads = volume(job.shape.grid) * volume(job.shape.block);
  std::size_t bytes_per_block = 0;
  for (const LoadedRange& large : memory.large_ranges()) {
    const std::size_t share = (large.range.size + threads / 2) / threads;
    const std::size_t bytes = share * block_size_.x * block_size_.y;
    if (share != 0 && bytes_per_block + bytes <= most_bytes_per_block) {
      streams_.push_back({large, share});
      bytes_per_block += bytes;
    }
  }
}

void Prefetcher::fetch_for(uint3 block) const {
  const std::uint64_t first_row = (std::uint64_t{block.z} * grid_size_.y + block.y) * block_size_.y;
  const std::uint64_t first_thread = (first_row * grid_size_.x + block.x) * block_size_.x;
  for (const auto& [memory, bytes_per_thread] : streams_) {
    const std::uint64_t row_bytes = block_size_.x * bytes_per_thread;
    const std::uint64_t pitch = row_bytes * grid_size_.x;
    // A tile of an input is often read with the elements around it.
    const std::uint64_t halo = memory.is_input && block_size_.y > 1 ? 1 : 0;
    Address row = memory.range.begin + first_thread * bytes_per_thread - halo * pitch;
    for (std::uint64_t left = block_size_.y + 2 * halo; left != 0; --left, row += pitch) {
      fetch_lines(memory, row - halo, row + row_bytes + halo);
    }
  }
}

}  // namespace warpdiff::detail::emu
