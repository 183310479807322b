#pragma once

// One lane's access to memory, with every check. memory_steps.cpp has a faster path for the common
// accesses, and falls back on this one.

#include <cstdint>
#include <optional>
#include <span>

#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {

/// This bit is set in a byte's `defined` flag while a cp.async to it has not been waited for.
inline constexpr std::uint8_t pending_flag = 2;

class LaneAccess {
 public:
  /// Gives nothing, and ends the thread, if the access is bad. `async` is the work that makes the
  /// access, if the thread does not. A `form` replaces the instruction's.
  static std::optional<LaneAccess> check(PtxWarp& warp, const PtxInstruction& instruction,
                                         unsigned lane, const Attempt& attempt,
                                         std::size_t alignment,
                                         const AsyncOperation* async = nullptr,
                                         const AccessForm* form = nullptr);

  /// Null for the thread's local memory.
  [[nodiscard]] const MemoryObject* object() const { return object_; }
  [[nodiscard]] std::size_t offset() const {
    return attempt_.address - (object_ != nullptr ? object_->begin : 0);
  }

  [[nodiscard]] UnsetBytes load(std::uint8_t* to) const;
  void store(const std::uint8_t* from, const UnsetBytes& unset = {}) const;
  /// Applies the instruction's atomic function, and gives the old value.
  [[nodiscard]] std::uint64_t update(std::uint64_t first, std::uint64_t second) const;

 private:
  LaneAccess(PtxWarp& warp, const PtxInstruction& instruction, Thread& thread,
             const Attempt& attempt, const MemoryObject* object, const AsyncOperation* async,
             const AccessForm& form)
      : warp_(warp),
        instruction_(instruction),
        thread_(thread),
        attempt_(attempt),
        object_(object),
        async_(async),
        form_(form) {}

  /// The flags that say which of the bytes have been written, or null if all have.
  [[nodiscard]] std::uint8_t* defined() const;
  [[nodiscard]] MemoryAccess describe() const;
  void record() const;
  void note_if_pending() const;
  void note_poll(std::uint64_t value) const;
  [[nodiscard]] bool is_in_gap(Address unwritten) const;
  [[nodiscard]] bool is_result(const UnsetBytes& unset) const;

  PtxWarp& warp_;
  const PtxInstruction& instruction_;
  Thread& thread_;
  Attempt attempt_;
  const MemoryObject* object_;
  const AsyncOperation* async_;
  const AccessForm& form_;
};

/// The buffer or variable that an address lies in or beside, or null.
const MemoryObject* find_object(const PtxWarp& warp, Address address);

}  // namespace warpdiff::detail::emu
