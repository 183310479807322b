#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/model/job.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/memory_object.hpp"
#include "emu/engine/race_filter.hpp"

namespace warpdiff::detail::emu {

class Executor;

/// Copies a region into its MemoryObject and back, by chunks. Any thread may load any chunk.
class RegionLoader {
 public:
  /// `clears_cells` says that the race filter's cells still hold data from an earlier run.
  RegionLoader(const Region& region, const MemoryObject& object, std::uint8_t fill,
               bool clears_cells)
      : region_(region),
        object_(object),
        fill_(fill),
        clears_cells_(clears_cells),
        states_(region.bytes.chunk_count()) {}

  [[nodiscard]] bool has(std::size_t offset) const {
    return states_[offset / Contents::chunk_bytes].load(std::memory_order_acquire) == State::loaded;
  }

  void load(std::size_t offset, std::size_t size);

  struct Chunk {
    Contents::Chunk bytes;
    Contents::Chunk defined;
  };

  /// The present contents of a loaded chunk. `defined` is null if the object does not track that.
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

/// A job's memory after a run.
struct MemoryResult {
  Memory bytes;
  /// For each byte, 1 if it has been written, as in Region::defined.
  Memory defined;
};

/// The bytes or the shadow memory of a large buffer that is loaded before the run.
struct LoadedRange {
  AddressRange range;
  /// The arguments point to the buffer only as const.
  bool is_input;
};

/// Maps a job's buffers and variables at their addresses, for one run of the emulator. Those
/// addresses belong to the process, so only one DeviceMemory can exist at a time.
class DeviceMemory {
 public:
  enum class Use {
    trial,
    /// Also keeps the race filter's cells.
    checked,
    /// Shares the buffers with a child process, whose accesses are not reported.
    child,
  };

  /// Up to `workers` threads copy the memory in and out.
  DeviceMemory(const Job& job, const Executor& executor, const UndefinedFill& fill,
               Use use = Use::trial, std::size_t workers = 1);

  [[nodiscard]] bool has_race_filter() const { return use_ == Use::checked; }
  [[nodiscard]] std::size_t workers() const { return workers_; }

  /// The buffer in each slot of the device address space, or null.
  [[nodiscard]] static const MemoryObject* const* buffers_by_slot();

  /// The variable that an address lies in or just beside, or null.
  [[nodiscard]] const MemoryObject* variable_near(Address address) const;
  /// The memory that the driver gives a cooperative launch for its barrier. It is not checked.
  [[nodiscard]] const MemoryObject& grid_workspace() const { return grid_workspace_; }
  [[nodiscard]] const MemoryObject& object_of(std::size_t region) const {
    return regions_[region]->object;
  }
  [[nodiscard]] std::vector<LoadedRange> large_ranges() const;
  [[nodiscard]] MemoryResult collect() const;

 private:
  struct ClearSlot {
    void operator()(const MemoryObject** slot) const { *slot = nullptr; }
  };

  struct Backing {
    MemoryObject object;
    Bytes value_mask;
    Mapping data;
    Mapping defined;
    Mapping cells;
    bool has_dense_cells = false;
    bool is_input = false;
    std::optional<ByteFilter> byte_filter;
    std::unique_ptr<RegionLoader> loader;
    /// A buffer's entry in buffers_by_slot().
    std::unique_ptr<const MemoryObject*, ClearSlot> slot;
  };

  Backing& add_backing(Space space, std::string_view name, AddressRange range,
                       const Layout& element);
  void add_cells(Backing& backing, FilterMode filter_mode, bool is_dense) const;
  /// Returns false, and adds nothing, if the buffer should have the usual cells.
  bool add_byte_filter(Backing& backing) const;
  void add_variable(const Variable& variable, const Executor& executor);
  Backing& add_buffer(const Region& region, bool is_eager, bool is_input);
  [[nodiscard]] std::vector<bool> choose_eager_regions() const;

  const Job& job_;
  Use use_;
  /// Whether the executor will report each load and store.
  bool sees_accesses_;
  std::size_t workers_;
  std::deque<Backing> backings_;
  /// In the order of the job's regions, and of the build's variables. Null for a variable that the
  /// executor lacks.
  std::vector<Backing*> regions_;
  std::vector<Backing*> variables_;
  std::size_t variable_margin_ = 0;
  mutable std::uint64_t grid_barrier_ = 0;
  MemoryObject grid_workspace_{.begin = address_of(&grid_barrier_),
                               .size = sizeof grid_barrier_,
                               .space = Space::variable,
                               .identity = address_of(&grid_barrier_),
                               .name = "grid barrier",
                               .element_bytes = sizeof grid_barrier_};
};

}  // namespace warpdiff::detail::emu
