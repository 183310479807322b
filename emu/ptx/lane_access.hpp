#pragma once

// One lane's access to memory, with every check. memory_steps.cpp has a faster path for the common
// accesses, and falls back on this one.

#include <cstdint>
#include <optional>
#include <span>

#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {

class LaneAccess {
 public:
  /// Gives nothing, and ends the thread, if the access is bad.
  static std::optional<LaneAccess> check(PtxWarp& warp, const PtxInstruction& instruction,
                                         unsigned lane, const Attempt& attempt,
                                         std::size_t alignment);

  [[nodiscard]] UnsetBytes load(std::uint8_t* to) const;
  void store(const std::uint8_t* from, const UnsetBytes& unset = {}) const;
  /// Stores the bytes of a pending cp.async, and marks them as unwritten.
  void store_unwritten(std::array<std::uint8_t, 16> bytes) const;
  /// Applies the instruction's atomic function, and gives the old value.
  [[nodiscard]] std::uint64_t update(std::uint64_t first, std::uint64_t second) const;

 private:
  LaneAccess(PtxWarp& warp, const PtxInstruction& instruction, Thread& thread,
             const Attempt& attempt, const MemoryObject* object)
      : warp_(warp),
        instruction_(instruction),
        thread_(thread),
        attempt_(attempt),
        object_(object) {}

  /// The flags that say which of the bytes have been written, or null if all have.
  [[nodiscard]] std::uint8_t* defined() const;
  [[nodiscard]] MemoryAccess describe() const;
  void record() const;
  void note_poll(std::uint64_t value) const;
  [[nodiscard]] bool is_in_gap(Address unwritten) const;
  [[nodiscard]] bool is_result(const UnsetBytes& unset) const;

  PtxWarp& warp_;
  const PtxInstruction& instruction_;
  Thread& thread_;
  Attempt attempt_;
  /// Null for the thread's local memory.
  const MemoryObject* object_;
};

/// The buffer or variable that an address lies in or beside, or null.
const MemoryObject* find_object(const PtxWarp& warp, Address address);

}  // namespace warpdiff::detail::emu
