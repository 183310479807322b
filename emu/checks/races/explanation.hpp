#pragma once

#include <cstdint>
#include <unordered_map>

#include "emu/checks/collector.hpp"
#include "emu/checks/races/word_history.hpp"

namespace warpdiff::detail::emu {

/// An access, and an earlier one that it races with.
struct Race {
  const Thread& thread;
  const MemoryObject& object;
  Instruction instruction;
  Conflict earlier;
  /// Both accesses are plain writes, and they write the same value.
  bool same_value = false;

  [[nodiscard]] Severity severity() const {
    return same_value || earlier.order == Order::observed ? Severity::warning : Severity::error;
  }
  [[nodiscard]] std::int64_t offset() const {
    return static_cast<std::int64_t>(earlier.first_byte() - object.begin);
  }
};

/// Works out which synchronisation a race lacks, from the fences and atomics that each block used.
class RaceExplainer {
 public:
  void note_fence(Epoch epoch, Scope scope);
  void note_strong_access(Epoch epoch, const Instruction& instruction, bool shared);

  [[nodiscard]] Draft draft_for(const Race& race) const;

 private:
  using Flaw = fact::DataRace::Flaw;

  /// The latest time, plus 1, at which any thread of a block did each operation, or 0 for never.
  struct Signals {
    Time block_fence = 0;
    Time device_fence = 0;
    /// These three count only accesses to global memory.
    Time block_scoped_atomic = 0;
    Time strong_write = 0;
    Time strong_read = 0;
  };

  [[nodiscard]] Signals signals_of(std::uint32_t block) const;
  [[nodiscard]] Flaw diagnose(const Race& race) const;
  [[nodiscard]] Flaw diagnose_between_blocks(const Race& race) const;

  std::unordered_map<std::uint32_t, Signals> signals_;
};

}  // namespace warpdiff::detail::emu
