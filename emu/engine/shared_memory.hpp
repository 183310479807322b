#pragma once

// An arena is the address space of one block's shared memory.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "emu/engine/mapping.hpp"
#include "emu/engine/memory_object.hpp"
#include "emu/engine/operations.hpp"
#include "emu/engine/race_filter.hpp"

namespace warpdiff::detail {

inline constexpr std::uint64_t arena_bytes = std::uint64_t{128} << 20;

/// The free arenas of one worker. They return to the process's stock with it.
class ArenaCache {
 public:
  ArenaCache() = default;
  ArenaCache(const ArenaCache&) = delete;
  ArenaCache& operator=(const ArenaCache&) = delete;
  ~ArenaCache();

  /// The one that has been free the longest. Throws Error if there is none left.
  Address take();
  void give_back(Address arena) { free_.push_back(arena); }

 private:
  std::deque<Address> free_;
};

/// One block's __shared__ variables. Each lies in a wide slot of the block's arena, so that an
/// overrun lands in no other variable.
class SharedMemory {
 public:
  static constexpr int slot_shift = 20;
  static constexpr std::size_t slot_count = 128;
  /// The MemoryObject::identity of dynamic shared memory. No declaration lies at this address.
  static constexpr Address dynamic_identity = 1;

  /// Where an address lies that is in no variable of this block.
  struct Stray {
    bool in_other_block = false;
    /// The variable that the address strayed from, if any, and how far from its start it lies.
    const MemoryObject* object = nullptr;
    std::int64_t offset = 0;
  };

  SharedMemory(std::size_t dynamic_bytes, const UndefinedFill& fill, FilterMode filter_mode,
               ArenaCache& arenas);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// Forgets the last block's variables, and moves to another arena, so that a pointer which was
  /// kept from that block is seen for what it is.
  void start_block();

  /// Null until the block has added it.
  [[nodiscard]] const MemoryObject* find(const SharedDeclaration& declaration) const {
    const Address identity = identity_of(declaration);
    for (std::size_t slot = 0; slot < used_; ++slot) {
      if (variables_[slot].object.identity == identity) {
        return &variables_[slot].object;
      }
    }
    return nullptr;
  }

  /// Makes a variable, full of poison. Null if the block has too many.
  const MemoryObject* add(const SharedDeclaration& declaration);

  /// The variable whose slot an address lies in, or null.
  [[nodiscard]] const MemoryObject* variable_near(Address address) const {
    return has_variable_near(address) ? &variables_[slot_of(address)].object : nullptr;
  }
  [[nodiscard]] bool has_variable_near(Address address) const { return slot_of(address) < used_; }

  [[nodiscard]] Stray trace(Address address) const;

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

  Address arena_ = 0;
  std::size_t used_ = 0;
  /// Never reallocated, since observers hold on to areas.
  std::vector<Storage> variables_;
  std::size_t dynamic_bytes_;
  const UndefinedFill& fill_;
  FilterMode filter_mode_;
  ArenaCache& arenas_;
};

}  // namespace warpdiff::detail
