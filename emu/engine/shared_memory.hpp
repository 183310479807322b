#pragma once

// Shared memory. Each resident block has an arena: a range of addresses that only it uses.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "emu/engine/events.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/race_filter.hpp"

namespace warpdiff::detail::emu {

inline constexpr std::uint64_t arena_bytes = std::uint64_t{128} << 20;

/// The free arenas of one worker. The destructor returns them to the process's pool.
class ArenaCache {
 public:
  ArenaCache() = default;
  ArenaCache(const ArenaCache&) = delete;
  ArenaCache& operator=(const ArenaCache&) = delete;
  ~ArenaCache();

  /// Gives the arena that has been free the longest. Throws Error if there is none left.
  Address take();
  void give_back(Address arena) { free_.push_back(arena); }

 private:
  std::deque<Address> free_;
};

struct PackedVariable {
  const SharedDeclaration* declaration = nullptr;
  std::uint32_t offset = 0;
};

/// One block's __shared__ variables. Each lies in a wide slot of the block's arena, so that an
/// overrun lands in no other variable. A kernel that computes with the GPU's own addresses needs
/// them closer together: see pack().
class SharedMemory {
 public:
  static constexpr int slot_shift = 20;
  static constexpr std::size_t slot_count = 128;
  /// The MemoryObject::identity of dynamic shared memory. No declaration lies at this address.
  static constexpr Address dynamic_identity = 1;

  SharedMemory(std::size_t dynamic_bytes, const UndefinedFill& fill, FilterMode filter_mode,
               ArenaCache& arenas);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// Forgets the previous block's variables and moves to another arena, so that a pointer kept from
  /// that block is recognised as stale.
  void start_block();

  /// Call after start_block() to put the variables at given places, and in no slots. The offsets
  /// count from `start`, which lies in the arena at `window`.
  void pack(Address window, Address start, std::span<const PackedVariable> variables);

  /// Where the block's arena starts, or its cluster's. PTX's shared addresses count from here.
  [[nodiscard]] Address window() const { return window_; }
  [[nodiscard]] bool holds(const MemoryObject& object) const {
    return address_of(&object) - address_of(variables_.data()) < used_ * sizeof(Storage);
  }

  /// Gives null if the block has not added the variable yet.
  [[nodiscard]] const MemoryObject* find(const SharedDeclaration& declaration) const {
    const Address identity = identity_of(declaration);
    for (std::size_t slot = 0; slot < used_; ++slot) {
      if (variables_[slot].object.identity == identity) {
        return &variables_[slot].object;
      }
    }
    return nullptr;
  }

  /// Makes a variable whose bytes are all unwritten. Gives null if there is no room for it.
  const MemoryObject* add(const SharedDeclaration& declaration);

  /// The variable whose slot an address lies in, or null.
  [[nodiscard]] const MemoryObject* variable_near(Address address) const {
    return has_variable_near(address) ? &variables_[slot_of(address)].object : nullptr;
  }
  [[nodiscard]] bool has_variable_near(Address address) const { return slot_of(address) < slots_; }
  /// The packed variable that is nearest to an address, or null if there is none.
  [[nodiscard]] const MemoryObject* packed_variable_near(Address address) const;

  /// What is wrong with an access that misses all of this block's variables. Gives nothing if the
  /// address is far from every block's shared memory.
  [[nodiscard]] std::optional<Fault> stray_access_fault(const Attempt& attempt) const;

 private:
  struct Storage {
    MemoryObject object;
    std::vector<std::uint8_t> defined;
    std::vector<std::uint64_t> cells;
    std::vector<WarpCell> warp_cells;
  };

  [[nodiscard]] std::size_t slot_of(Address address) const {
    return (address - arena_) >> slot_shift;
  }

  static Address identity_of(const SharedDeclaration& declaration) {
    return declaration.bytes == 0 ? dynamic_identity : address_of(&declaration);
  }

  const MemoryObject* add_at(Address begin, const SharedDeclaration& declaration);

  Address arena_ = 0;
  /// How many of the variables lie in slots: all of them, or none.
  std::size_t slots_ = 0;
  std::size_t used_ = 0;
  Address window_ = 0;
  /// This vector is never reallocated, since observers keep pointers to the objects.
  std::vector<Storage> variables_;
  std::size_t dynamic_bytes_;
  const UndefinedFill& fill_;
  FilterMode filter_mode_;
  ArenaCache& arenas_;
};

}  // namespace warpdiff::detail::emu
