#pragma once

// The terms in which the race detector sees a launch.

#include <cstddef>
#include <cstdint>

#include "core/model/address_space.hpp"
#include "emu/checks/races/vector_clock.hpp"
#include "emu/engine/operations.hpp"

namespace warpdiff::detail {

/// A thread, by its block's and its own linear index.
struct ThreadId {
  std::uint32_t block = 0;
  std::uint32_t thread = 0;

  bool operator==(const ThreadId&) const = default;
};

/// When an actor did something. Times count a block's synchronising operations.
struct Epoch {
  ThreadId actor;
  Time time = 0;

  bool operator==(const Epoch&) const = default;
};

/// Addresses in shared memory mean something only within their block.
struct Location {
  Address address = 0;
  bool shared = false;
};

enum class AccessType : std::uint8_t {
  read,
  write,
  volatile_read,
  /// A volatile store of data, which races like a plain one.
  volatile_write,
  /// A volatile store that signals, after a fence.
  flag_write,
  atomic_read,
  atomic_store,
  atomic_update,
};

constexpr bool is_write(AccessType type) {
  return type != AccessType::read && type != AccessType::volatile_read &&
         type != AccessType::atomic_read;
}

constexpr bool is_read(AccessType type) {
  return !is_write(type) || type == AccessType::atomic_update;
}

constexpr bool is_strong(AccessType type) {
  return type != AccessType::read && type != AccessType::write &&
         type != AccessType::volatile_write;
}

constexpr bool is_strong_write(AccessType type) {
  return is_strong(type) && is_write(type);
}

constexpr bool acquires(MemoryOrder order) {
  return order == MemoryOrder::acquire || order == MemoryOrder::acquire_release;
}

constexpr bool releases(MemoryOrder order) {
  return order == MemoryOrder::release || order == MemoryOrder::acquire_release;
}

/// What all accesses by one instruction have in common.
struct Instruction {
  Address site = 0;
  AccessType type = AccessType::read;
  /// Within one launch, device and system scope come to the same.
  Scope scope = Scope::system;
  /// For strong accesses only, which are aligned.
  std::uint8_t bytes = 0;

  bool operator==(const Instruction&) const = default;
};

/// PTX's term for overlapping accesses that cannot race, and through which threads can signal:
/// both are strong and of one size, and each one's scope takes in the other's thread.
constexpr bool are_morally_strong(const Instruction& first, const Instruction& second,
                                  bool same_block) {
  return is_strong(first.type) && is_strong(second.type) && first.bytes == second.bytes &&
         (same_block || (first.scope != Scope::block && second.scope != Scope::block));
}

struct TracedAccess {
  ThreadId actor;
  Instruction instruction;
  Location location;
  std::size_t size = 0;
  MemoryOrder order = MemoryOrder::relaxed;
};

/// The lanes in the mask of a __syncwarp.
struct SyncedLanes {
  unsigned arrived = 0;
  /// What these did is ordered before the others go on, but they learn nothing to pass on.
  unsigned ended = 0;
};

}  // namespace warpdiff::detail
