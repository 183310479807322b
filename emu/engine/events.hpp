#pragma once

// What the engine tells its observers. It knows none of them, and reports nothing itself.

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/findings/facts/kernel.hpp"
#include "core/findings/facts/kernel_memory.hpp"
#include "emu/engine/memory_object.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail {

/// An access that lies within an area.
struct MemoryAccess {
  const Thread& thread;
  const MemoryObject& object;
  std::size_t offset;
  std::size_t size;
  CodeAddress site;
  /// Read, write or atomic.
  Operation operation;
  bool is_volatile = false;
  /// The rest is for atomics only.
  AtomicForm form{};
  /// False for a load, and for a compare-and-swap that failed.
  bool stored = false;
  /// What an update was given, such as the term of an addition.
  std::uint64_t operand = 0;

  [[nodiscard]] bool reads() const {
    return operation == Operation::atomic ? form.kind != AtomicKind::store
                                          : operation == Operation::read;
  }
  [[nodiscard]] bool writes() const { return operation == Operation::write || stored; }
};

namespace fault {

struct OutsideObject {
  Attempt attempt;
  const MemoryObject* object;
  std::int64_t offset;
};

/// An index past one dimension of an array, which may still lie within the enclosing object.
struct OutsideArray {
  /// Empty if it is not known.
  std::string_view name;
  std::string_view type;
  std::int64_t index;
  /// The access that followed, if the array is in shared memory; else null.
  const MemoryAccess* access = nullptr;
};

/// An access through a pointer, past the local variable that it points to.
struct OutsideLocal {
  Attempt attempt;
};

struct BadPointer {
  enum class Into { nothing, unused_slot, other_shared_memory, other_stack, constant };

  Attempt attempt;
  Into into;
};

struct Misaligned {
  Attempt attempt;
  const MemoryObject* object;
  std::size_t alignment;
};

struct Assertion {
  /// Empty for __trap().
  std::string_view condition;
  /// Why a library trapped, if one did.
  std::string_view reason;
};

struct Unsupported {
  fact::CannotEmulate::Feature feature;
  /// Only for Feature::named.
  std::string_view name;
};

/// Calls went deeper than the GPU's stack allows.
struct StackOverflow {
  std::size_t needed_bytes;
  std::size_t limit_bytes;
};

}  // namespace fault

/// Why a thread cannot go on.
using Fault =
    std::variant<fault::OutsideObject, fault::OutsideArray, fault::OutsideLocal, fault::BadPointer,
                 fault::Misaligned, fault::Assertion, fault::Unsupported, fault::StackOverflow>;

using Feature = fact::CannotEmulate::Feature;
using fact::UndefinedArithmetic;
using fact::WarpMisuse;

/// Lanes of one warp, as they leave a warp operation together.
struct WarpCollective {
  /// All threads of the warp, by lane.
  std::span<const Thread> warp;
  /// The first of those that came.
  const Thread& leader;
  unsigned arrived;
  /// Lanes in the mask that have ended.
  unsigned ended;
  /// Live lanes in the mask that can never come. The others are let go without them.
  unsigned missing;
};

/// Why a run ended before its threads did.
enum class Halt {
  none,
  timed_out,
  /// Every thread waits, and is proven to wait for ever.
  deadlocked,
  /// Threads have waited for long, with several workers or after a fault. That proves nothing.
  stalled,
  unsupported,
};

/// Each worker has observers of its own, so they need no locks. Only areas are common to all.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Whether it wants the frequent events, on_access, on_pause and on_approximation. They make
  /// a run several times slower.
  [[nodiscard]] virtual bool watches_accesses() const { return false; }
  /// Before a plain access, and after an atomic one. `area.defined` is as it was before either.
  virtual void on_access(const MemoryAccess& /*access*/) {}
  /// The thread gives way, ends or is about to do an atomic. Its last store has been done.
  virtual void on_pause(const Thread& /*thread*/) {}
  /// The thread has called a maths function that a GPU only approximates.
  virtual void on_approximation(const Thread& /*thread*/) {}

  /// Before a read of bytes that have not all been written.
  virtual void on_undefined_read(const MemoryAccess& /*access*/) {}
  /// The race screen cannot rule out a race in the granule at this offset.
  virtual void on_race_candidate(const MemoryObject& /*object*/, std::size_t /*offset*/) {}

  virtual void on_block_start(const Block& /*block*/) {}
  virtual void on_block_end(const Block& /*block*/) {}
  /// The block is dropped with threads still live.
  virtual void on_halt(const Block& /*block*/, Halt /*reason*/) {}

  virtual void on_fence(const Thread& /*thread*/, Scope /*scope*/, CodeAddress /*site*/) {}
  /// Every live thread has come to a barrier, each at its own `site`.
  virtual void on_barrier(const Block& /*block*/) {}
  virtual void on_warp_collective(const WarpCollective& /*meeting*/) {}
  /// The thread's `site` and `request` are those of the operation.
  virtual void on_warp_misuse(const Thread& /*thread*/, const WarpMisuse& /*misuse*/) {}

  virtual void on_arithmetic(const Thread& /*thread*/, CodeAddress /*site*/,
                             const UndefinedArithmetic& /*arithmetic*/) {}
  /// The thread is ended after this.
  virtual void on_fault(const Thread& /*thread*/, CodeAddress /*site*/, const Fault& /*fault*/) {}
};

using Observers = std::vector<Observer*>;

}  // namespace warpdiff::detail
