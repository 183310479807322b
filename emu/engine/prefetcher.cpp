#include "emu/engine/prefetcher.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t line_bytes = 64;
/// More would push itself out of the cache.
constexpr std::size_t most_bytes_per_block = std::size_t{64} << 10;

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
  for (std::uint64_t row = first_row; row < first_row + block_size_.y; ++row) {
    const std::uint64_t first_thread = (row * grid_size_.x + block.x) * block_size_.x;
    for (const Stream& stream : streams_) {
      const Address begin = stream.begin + first_thread * stream.bytes_per_thread;
      const Address end = begin + block_size_.x * stream.bytes_per_thread;
      for (Address line = begin - begin % line_bytes; line < end; line += line_bytes) {
        if (stream.is_written) {
          prefetch_to_write(line);
        } else {
          prefetch_to_read(line);
        }
      }
    }
  }
}

}  // namespace warpdiff::detail
