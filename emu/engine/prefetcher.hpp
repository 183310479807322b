#pragma once

#include <cstddef>
#include <vector>

#include "emu/engine/device_memory.hpp"

namespace warpdiff::detail {

// GCC drops the calls of a function that does nothing but __builtin_prefetch.

inline void prefetch_to_read(Address address) {
  __asm__ volatile("prefetcht0 (%0)" : : "r"(address));
}

/// Takes the line from other cores at once. Else it would come twice.
inline void prefetch_to_write(Address address) {
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/// The processor cannot guess a random order of blocks and threads. This guesses for it that each
/// buffer is shared out evenly among the grid's threads, row by row.
class Prefetcher {
 public:
  Prefetcher(const Job& job, const DeviceMemory& memory);

  /// Asks for a block's share, with its shadow state.
  void fetch_for(uint3 block) const;

 private:
  struct Stream {
    Address begin;
    std::size_t bytes_per_thread;
    bool is_written;
  };

  void add(const Stream& stream);

  uint3 block_size_;
  uint3 grid_size_;
  std::vector<Stream> streams_;
  std::size_t bytes_per_block_ = 0;
};

}  // namespace warpdiff::detail
