#include "emu/engine/prefetcher.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t line_bytes = 64;
/// More would push itself out of the cache.
constexpr std::size_t most_bytes_per_block = std::size_t{64} << 10;

/// It loads from each line, since the processor drops prefetches when many come at once.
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
    const std::uint64_t rim = memory.is_input && block_size_.y > 1 ? 1 : 0;
    Address row = memory.range.begin + first_thread * bytes_per_thread - rim * pitch;
    for (std::uint64_t left = block_size_.y + 2 * rim; left != 0; --left, row += pitch) {
      fetch_lines(memory, row - rim, row + row_bytes + rim);
    }
  }
}

}  // namespace warpdiff::detail
