#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "core/model/job.hpp"
#include "emu/engine/byte_screen.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/memory_object.hpp"
#include "emu/engine/poison.hpp"
#include "emu/engine/region_loader.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail {

/// A job's memory after a run.
struct MemoryResult {
  Memory bytes;
  /// As Region::defined.
  Memory defined;
};

struct BufferTable {
  /// The buffer whose slot an address of the device address space lies in, or null.
  [[nodiscard]] const MemoryObject* near(Address address) const {
    return by_slot[address_space::slot_of(address)];
  }

  const MemoryObject* const* by_slot;
};

/// A large buffer that is loaded whole, or some of its shadow state.
struct LoadedRange {
  AddressRange range;
  /// The arguments point to the buffer only as const.
  bool is_input;
};

/// A job's buffers and variables, in place for one run of the emulator. The addresses are the
/// process's, so there can be only one at a time.
class DeviceMemory {
 public:
  enum class Use {
    trial,
    /// With the cells of the race screen.
    checked,
    /// For a child process, whose code has no hooks.
    child,
  };

  /// Up to `workers` threads copy the memory in and out.
  DeviceMemory(const Job& job, const LoadedImage& image, const UndefinedFill& fill,
               Use use = Use::trial, std::size_t workers = 1);

  [[nodiscard]] bool has_race_filter() const { return use_ == Use::checked; }
  [[nodiscard]] std::size_t workers() const { return workers_; }

  [[nodiscard]] BufferTable buffers() const { return {by_slot_.data()}; }

  /// The variable that an address lies in or just beside, or null.
  [[nodiscard]] const MemoryObject* variable_near(Address address) const;
  /// What the driver gives a cooperative launch for its barrier. It has no shadow state.
  [[nodiscard]] const MemoryObject& grid_workspace() const { return grid_workspace_; }
  [[nodiscard]] const MemoryObject& object_of(std::size_t region) const {
    return regions_[region]->object;
  }
  [[nodiscard]] std::vector<LoadedRange> large_ranges() const;
  [[nodiscard]] MemoryResult collect() const;

 private:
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
  };

  [[nodiscard]] bool has_access_hooks() const {
    return use_ != Use::child && has_hooks(*job_.build);
  }
  Backing& add_backing(Space space, std::string_view name, AddressRange range,
                       const Layout& element);
  void add_cells(Backing& backing, FilterMode filter_mode, bool is_dense) const;
  /// Gives false where the usual cells are better.
  bool add_byte_filter(Backing& backing) const;
  void add_variable(const Variable& variable, const LoadedImage& image);
  Backing& add_buffer(const Region& region, bool is_eager, bool is_input);
  [[nodiscard]] std::vector<bool> choose_eager_regions() const;
  void load_eagerly();

  const Job& job_;
  Use use_;
  std::size_t workers_;
  std::deque<Backing> backings_;
  /// In the order of the job's regions, and of the build's variables.
  std::vector<Backing*> regions_;
  std::vector<Backing*> variables_;
  std::vector<const MemoryObject*> by_slot_;
  mutable std::uint64_t grid_barrier_ = 0;
  MemoryObject grid_workspace_{.begin = address_of(&grid_barrier_),
                               .size = sizeof grid_barrier_,
                               .space = Space::variable,
                               .identity = address_of(&grid_barrier_),
                               .name = "grid barrier",
                               .element_bytes = sizeof grid_barrier_};
};

}  // namespace warpdiff::detail
