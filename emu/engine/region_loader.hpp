#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/model/job.hpp"
#include "emu/engine/memory_object.hpp"

namespace warpdiff::detail {

/// Copies a region into its area, and back, a chunk at a time. Any thread may load any chunk.
class RegionLoader {
 public:
  /// `clears_cells` is for cells that hold what an earlier run left.
  RegionLoader(const Region& region, const MemoryObject& object, std::uint8_t fill,
               bool clears_cells);

  [[nodiscard]] bool has(std::size_t offset) const {
    return states_[offset / Contents::chunk_bytes].load(std::memory_order_acquire) == State::loaded;
  }

  void load(std::size_t offset, std::size_t size);

  /// The chunks that are loaded, in rising order.
  [[nodiscard]] std::vector<std::size_t> loaded_chunks() const;

  struct Chunk {
    Contents::Chunk bytes;
    Contents::Chunk defined;
  };

  /// A loaded chunk as it is now. `defined` is null if the area has none.
  [[nodiscard]] Chunk collect(std::size_t chunk) const;

 private:
  enum class State : std::uint8_t { absent, loading, loaded };

  void copy_in(std::size_t chunk) const;

  const Region& region_;
  const MemoryObject& object_;
  std::uint8_t fill_;
  bool clears_cells_;
  std::vector<std::atomic<State>> states_;
};

}  // namespace warpdiff::detail
