#pragma once

// Facts about a kernel's memory accesses, as the emulator's checks find them.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <warpdiff/finding.hpp>

#include "core/findings/fact.hpp"
#include "core/model/address_space.hpp"

namespace warpdiff::detail::inline core {

/// An access that a thread was about to make.
struct Attempt {
  Address address = 0;
  /// In bytes, or 0 if the size is unknown.
  std::size_t size = 0;
  /// Operation::execute if it is unknown whether the access reads or writes.
  Operation operation = Operation::execute;
};

/// A buffer or variable, or one of its elements.
struct MemoryName {
  std::string name;
  bool is_shared = false;
  std::optional<std::int64_t> element;
  /// The path of a member within the element, such as ".x", or empty.
  std::string member;
};

namespace fact {

/// "shared `tile`", or "shared `tile[255]`".
std::string memory_phrase(const MemoryName& memory);

struct OutOfBounds {
  enum class Of { object, dynamic_shared, shared_row, array, local_variable };

  Of of{};
  Attempt attempt;
  /// The name is empty for an array whose name is unknown.
  MemoryName memory;
  /// For a local variable, this and `elements` count bytes.
  std::int64_t index = 0;
  /// The length of an object, of a local variable, or of dynamic shared memory. 0 if unknown.
  std::uint64_t elements = 0;
  /// The C++ type of a row or an array.
  std::string type;
  /// The index is a small negative number that was converted to 32 unsigned bits.
  bool is_wrapped = false;
  /// A signed overflow in the same thread is the likely cause.
  bool follows_overflow = false;

  [[nodiscard]] Words words() const;
};

struct Misaligned {
  Attempt attempt;
  MemoryName memory;
  std::size_t alignment = 0;
  /// In bytes from the start of the buffer or variable.
  std::uint64_t offset = 0;

  [[nodiscard]] Words words() const;
};

/// Why a pointer into a buffer cannot be used. Its message is a noun phrase that names the buffer.
struct UnusableBuffer {
  enum class Reason { released, freed, freed_by_reset, not_reachable, of_other_harness };

  std::string name;
  Reason reason{};
  /// The "file:line" of the call that freed the buffer.
  std::string freed_at;

  [[nodiscard]] Words words() const;
};

struct InvalidPointer {
  enum class Is {
    // subject() relies on these four kinds of stray pointer coming first.
    uninitialized,
    host_memory,
    null,
    never_allocated,
    unusable_buffer,
    /// Inside the device address space, where no buffer has ever been.
    in_unused_slot,
    other_blocks_shared,
    other_threads_local,
    /// The thread's own local memory, on which atomics do not work.
    local_for_atomic,
    /// A local variable whose scope or function has ended.
    ended_local,
    constant,
  };

  Is is{};
  Attempt attempt;
  /// For Is::unusable_buffer. For Is::ended_local, it has only the variable's name, if known.
  UnusableBuffer buffer;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const;
};

struct UninitializedRead {
  MemoryName memory;
  /// If a part of the element has been written: the offset in it of the first unwritten byte.
  std::optional<std::size_t> unwritten_byte;
  /// The element's layout is unknown, so that byte may be padding.
  bool may_be_padding = false;

  [[nodiscard]] Words words() const;
};

/// A result is the value of a local variable that was never set, or follows from one.
struct UnsetLocal {
  /// The name is empty if the finding is at the use of the variable, and not at a result.
  MemoryName result;

  [[nodiscard]] Words words() const;
};

struct DataRace {
  /// The synchronisation that is missing, or that is too weak.
  enum class Flaw {
    same_value_written,
    acquire_fence_too_narrow,
    no_acquire_fence,
    atomic_sizes_differ,
    atomic_too_narrow,
    atomic_and_plain,
    signal_too_narrow,
    release_fence_too_narrow,
    no_release_fence,
    blocks_unordered,
    /// An atomic store, and other blocks' atomic updates.
    reset_among_updates,
    assumes_lock_step,
    no_barrier_between_writes,
    /// A MissingBarrier among the finding's details gives the cure.
    no_barrier,
  };

  /// The largest unit in which the two threads differ.
  enum class Apart { by_block, by_warp, by_lane };

  Flaw flaw{};
  MemoryName memory;
  bool both_write = false;
  Apart apart{};

  [[nodiscard]] Words words() const;
};

/// A volatile write under a lock that was taken with no fence.
struct UnfencedLock {
  MemoryName memory;

  [[nodiscard]] Words words() const;
};

/// Where a barrier would cure a race. This fact gives only help, and has no message.
struct MissingBarrier {
  bool is_in_one_file = false;
  int first_line = 0;
  int second_line = 0;
  bool is_in_one_warp = false;

  [[nodiscard]] Words words() const;
};

/// The race detector's history did not fit in memory.
struct RaceSearchCut {
  /// True if the search stopped because it had found a race, and false if it could not go on.
  bool has_found_race = false;

  [[nodiscard]] Words words() const;
};

/// A detail of a race in which only a library's own code takes part.
struct RaceInLibrary {
  /// How many more such races the launch has.
  std::size_t others = 0;

  [[nodiscard]] Words words() const;
};

struct RestrictAlias {
  struct Use {
    bool writes = false;
    bool is_restrict = false;
    /// Absent if the access went through one of several pointers without __restrict__.
    std::optional<std::string> parameter;
  };

  MemoryName memory;
  Use earlier;
  Use later;

  [[nodiscard]] Words words() const;
};

/// A load through the read-only cache, of memory that the launch wrote before.
struct StaleLoad {
  MemoryName memory;

  [[nodiscard]] Words words() const;
};

/// Something about one buffer or variable that the emulator could not check.
struct MemoryNotChecked {
  enum class Gap { restrict_overlap, unseen_write, variable_holds_address };

  Gap gap{};
  MemoryName memory;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const { return std::to_string(static_cast<int>(gap)); }
};

}  // namespace fact
}  // namespace warpdiff::detail::inline core
