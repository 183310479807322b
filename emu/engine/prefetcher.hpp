#pragma once

#include <cstddef>
#include <vector>

#include "emu/engine/device_memory.hpp"

namespace warpdiff::detail {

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
