#pragma once

// The types in which the race detector sees a launch. As in PTX, a "strong" access is one that
// threads can synchronise through: an atomic, a volatile read, or a volatile write of a flag.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/model/address_space.hpp"
#include "emu/checks/races/vector_clock.hpp"
#include "emu/engine/gate.hpp"
#include "emu/engine/operations.hpp"

namespace warpdiff::detail::emu {

/// A thread, as its block's linear index and its own. The work that completes at one gate counts as
/// a thread too, whose time is the gate's phase. Its `block` has the gate's kind in the top bits.
struct ThreadId {
  static constexpr int kind_shift = 29;

  std::uint32_t block = 0;
  std::uint32_t thread = 0;

  [[nodiscard]] bool is_gate() const { return block >> kind_shift != 0; }
  [[nodiscard]] Gate::Kind gate_kind() const {
    return static_cast<Gate::Kind>(block >> kind_shift);
  }
  [[nodiscard]] std::uint32_t real_block() const { return block % (1U << kind_shift); }
  bool operator==(const ThreadId&) const = default;
};

/// A thread and its logical time. Time advances at each synchronising operation of a block.
struct Epoch {
  ThreadId actor;
  Time time = 0;

  bool operator==(const Epoch&) const = default;
};

inline Epoch epoch_of(const Gate& gate) {
  return {{gate.block | static_cast<std::uint32_t>(gate.kind) << ThreadId::kind_shift, gate.index},
          gate.phase};
}

/// An address in shared memory has a meaning only within one cluster.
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
  /// A volatile store that follows a fence, and signals to other threads.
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
  /// Device scope and system scope are equivalent within one launch.
  Scope scope = Scope::system;
  /// The size of a strong access, which is always aligned. It is 0 for other accesses.
  std::uint8_t bytes = 0;
  bool is_in_async_proxy = false;

  bool operator==(const Instruction&) const = default;
};

/// "Morally strong" is PTX's term for two overlapping accesses that can synchronise and cannot
/// race: both are strong, they have one size, and each one's scope includes the other's thread.
/// `needed` is the least scope that includes both threads.
constexpr bool are_morally_strong(const Instruction& first, const Instruction& second,
                                  Scope needed) {
  return is_strong(first.type) && is_strong(second.type) && first.bytes == second.bytes &&
         first.scope >= needed && second.scope >= needed;
}

struct TracedAccess {
  ThreadId actor;
  Instruction instruction;
  Location location;
  std::size_t size = 0;
  MemoryOrder order = MemoryOrder::relaxed;
  /// For an access by asynchronous work: the phase at which it completes. `actor` is the issuer.
  std::optional<Epoch> completion;
};

/// The lanes in the mask of a __syncwarp.
struct SyncedLanes {
  unsigned arrived = 0;
  /// Lanes that have ended. Their accesses are ordered before the lanes that arrived.
  unsigned ended = 0;
};

}  // namespace warpdiff::detail::emu
