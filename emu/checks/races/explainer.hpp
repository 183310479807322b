#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "emu/checks/collector.hpp"
#include "emu/checks/races/word_history.hpp"

namespace warpdiff::detail::emu {

inline std::uint32_t id_of(const Block& block) {
  return static_cast<std::uint32_t>(block.id());
}

inline ThreadId actor_of(const Thread& thread) {
  return {id_of(*thread.block), thread.rank};
}

/// An access, and an earlier access that it races with.
struct Race {
  const Thread& thread;
  const MemoryObject& object;
  Instruction instruction;
  /// Set if asynchronous work makes the access.
  std::optional<Epoch> completion;
  Conflict earlier;
  /// Both accesses are plain writes, and they write the same value.
  bool same_value = false;

  [[nodiscard]] Severity severity() const {
    // NVIDIA's libraries put no proxy fence after a cp.async, or before overwriting shared memory.
    const bool is_customary =
        earlier.order == Order::unfenced &&
        (earlier.epoch.actor.is_gate() || (both_write() && object.space == Space::shared));
    return same_value || is_customary ? Severity::warning : Severity::error;
  }
  [[nodiscard]] bool both_write() const {
    return is_write(instruction.type) && is_write(earlier.instruction.type);
  }

  [[nodiscard]] std::int64_t offset() const {
    return static_cast<std::int64_t>(earlier.first_byte() - object.begin);
  }
};

constexpr bool is_atomic(AccessType type) {
  return type == AccessType::atomic_read || type == AccessType::atomic_store ||
         type == AccessType::atomic_update;
}

constexpr bool is_volatile(AccessType type) {
  return !is_atomic(type) && type != AccessType::read && type != AccessType::write;
}

constexpr Operation operation_of(AccessType type) {
  if (is_atomic(type)) {
    return Operation::atomic;
  }
  return is_write(type) ? Operation::write : Operation::read;
}

/// Works out which synchronisation a race lacks, from the fences and atomics that each block used.
class RaceExplainer {
 public:
  void note_fence(Epoch epoch, Scope scope);
  void note_strong_access(Epoch epoch, const Instruction& instruction, bool shared);
  void note_async_access(const TracedAccess& access);

  /// The thread that made the race's earlier access, or that started the work which did.
  [[nodiscard]] ThreadId earlier_thread(const Race& race) const;
  [[nodiscard]] Draft draft_for(const Race& race) const;

 private:
  using Flaw = fact::DataRace::Flaw;

  /// The latest time, plus 1, at which any thread of a block did each operation, or 0 for never.
  struct Signals {
    Time block_fence = 0;
    Time device_fence = 0;
    /// These three members count only accesses to global memory.
    Time block_scoped_atomic = 0;
    Time strong_write = 0;
    Time strong_read = 0;
  };

  [[nodiscard]] Signals signals_of(std::uint32_t block) const;
  /// Whether the first access's block has signalled since, and the second's has read a signal.
  [[nodiscard]] bool blocks_signal(const Race& race) const;
  [[nodiscard]] Flaw diagnose(const Race& race) const;
  [[nodiscard]] Flaw diagnose_between_blocks(const Race& race) const;

  std::unordered_map<std::uint32_t, Signals> signals_;
  /// The latest thread to start each copy for each mbarrier, whose gate does not name the thread.
  std::map<std::tuple<CodeAddress, std::uint32_t, std::uint32_t>, ThreadId> issuers_;
};

}  // namespace warpdiff::detail::emu
