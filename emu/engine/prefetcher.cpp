#include "emu/engine/prefetcher.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t line_bytes = 64;
/// More would push itself out of the cache.
constexpr std::size_t most_bytes_per_block = std::size_t{64} << 10;

void prefetch_lines(Address begin, Address end, bool is_written) {
  for (Address line = begin - begin % line_bytes; line < end; line += line_bytes) {
    if (is_written) {
      prefetch_to_write(line);
    } else {
      prefetch_to_read(line);
    }
  }
}

}  // namespace

Prefetcher::Prefetcher(const Job& job, const DeviceMemory& memory)
    : block_size_(job.shape.block), grid_size_(job.shape.grid) {
  const std::uint64_t threads = volume(job.shape.grid) * volume(job.shape.block);
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    const Area& area = memory.area_of(region);
    const std::size_t share = (area.size + threads / 2) / threads;
    const bool is_written = !area.is_input;
    add({area.begin, share, is_written});
    add({address_of(area.defined), share, is_written});
    if (area.screening == Screening::all) {
      add({address_of(area.cells), share * sizeof *area.cells >> area.granule_shift, is_written});
    }
  }
}

void Prefetcher::add(const Stream& stream) {
  const std::size_t bytes = stream.bytes_per_thread * block_size_.x * block_size_.y;
  if (stream.begin != 0 && bytes != 0 && bytes_per_block_ + bytes <= most_bytes_per_block) {
    streams_.push_back(stream);
    bytes_per_block_ += bytes;
  }
}

void Prefetcher::fetch_for(uint3 block) const {
  const std::uint64_t first_row = (std::uint64_t{block.z} * grid_size_.y + block.y) * block_size_.y;
  const std::uint64_t first_thread = (first_row * grid_size_.x + block.x) * block_size_.x;
  for (const Stream& stream : streams_) {
    const std::uint64_t row_bytes = block_size_.x * stream.bytes_per_thread;
    const std::uint64_t pitch = row_bytes * grid_size_.x;
    // A tile of an input is often read with the elements around it.
    const std::uint64_t rim = !stream.is_written && block_size_.y > 1 ? 1 : 0;
    Address row = stream.begin + first_thread * stream.bytes_per_thread - rim * pitch;
    for (std::uint64_t left = block_size_.y + 2 * rim; left != 0; --left, row += pitch) {
      prefetch_lines(row - rim, row + row_bytes + rim, stream.is_written);
    }
  }
}

}  // namespace warpdiff::detail
