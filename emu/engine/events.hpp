#pragma once

// The events that the engine and an executor send to observers, which include all of the checks.

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/findings/facts/host.hpp"
#include "core/findings/facts/kernel.hpp"
#include "core/findings/facts/kernel_memory.hpp"
#include "emu/engine/gate.hpp"
#include "emu/engine/memory_object.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail::emu {

/// An access that lies within a MemoryObject.
struct MemoryAccess {
  const Thread& thread;
  const MemoryObject& object;
  std::size_t offset;
  std::size_t size;
  CodeAddress site;
  /// Read, write or atomic.
  Operation operation;
  bool is_volatile = false;
  /// Null unless asynchronous work makes the access. `thread` is then its issuer.
  const AsyncOperation* async = nullptr;
  /// A load through the read-only cache.
  bool is_non_coherent = false;
  /// The remaining members are set only for atomics.
  AtomicForm form{};
  /// False for a load, and for a compare-and-swap that failed.
  bool stored = false;
  /// The first operand of an update, such as the value that is added.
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
};

/// An index past one dimension of an array, which may still lie within the enclosing object.
struct OutsideArray {
  /// Empty if the array's name is unknown.
  std::string_view name;
  std::string_view type;
  std::int64_t index;
  /// The access that followed, if the array is in shared memory; else null.
  const MemoryAccess* access = nullptr;
};

/// An access through a pointer, past the local variable that it points to.
struct OutsideLocal {
  Attempt attempt;
  /// The variable, if it is known. A temporary has no name.
  AddressRange variable;
  std::string_view name;
};

struct BadPointer {
  Attempt attempt;
  /// The check may refine `never_allocated` and `in_unused_slot` into a more exact cause.
  fact::InvalidPointer::Is is;
  /// Only for `unusable_buffer` and `ended_local`.
  fact::UnusableBuffer buffer;
};

struct Misaligned {
  Attempt attempt;
  const MemoryObject* object;
  std::size_t alignment;
};

struct Assertion {
  /// The text of the failed assert(), or empty for a trap.
  std::string_view condition;
  /// Why a library trapped, if one did.
  std::string_view reason;
};

struct Unsupported {
  fact::CannotEmulate::Feature feature;
  /// Only for Feature::named.
  std::string_view name;
};

/// A broken rule that the executor has already put into a fact.
struct Misuse {
  Kind kind{};
  Fact fact;
  /// Another instruction of the thread or its warp group that takes part, or 0.
  CodeAddress other_site = 0;
};

}  // namespace fault

/// Why a thread cannot go on.
using Fault =
    std::variant<fault::OutsideObject, fault::OutsideArray, fault::OutsideLocal, fault::BadPointer,
                 fault::Misaligned, fault::Assertion, fault::Unsupported, fault::Misuse,
                 fact::StackOverflow, fact::BadFree, fact::MissingReturn>;

using Feature = fact::CannotEmulate::Feature;
using fact::UndefinedArithmetic;
using fact::WarpMisuse;

/// The lanes of one warp at the moment when a warp operation completes.
struct WarpCollective {
  /// All threads of the warp, by lane.
  std::span<const Thread> warp;
  /// The lowest of the lanes that arrived.
  const Thread& leader;
  unsigned arrived;
  /// Lanes in the mask that have ended.
  unsigned ended;
  /// Live lanes in the mask that can never arrive. The operation completes without them.
  unsigned missing;
};

/// Why a run ended before its threads did.
enum class Halt {
  none,
  timed_out,
  /// Every thread is waiting, and is proven to wait for ever.
  deadlocked,
  /// Threads have waited a long time, but a deadlock is not proven: the run has several workers, or
  /// a thread has faulted.
  stalled,
  unsupported,
};

/// Receives a run's events. Each worker has its own observers, so they need no locks. Only the
/// MemoryObjects of buffers and variables are shared between workers.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Whether the observer wants on_access, on_pause and on_approximation. These events are so
  /// frequent that they make a run several times slower.
  [[nodiscard]] virtual bool watches_accesses() const { return false; }
  /// Whether it may be left out of a block's plain reads of this object, which is faster.
  [[nodiscard]] virtual bool ignores_reads(const Block& /*block*/,
                                           const MemoryObject& /*object*/) const {
    return false;
  }
  /// Comes before a plain access and after an atomic one, but always before `defined` is updated.
  virtual void on_access(const MemoryAccess& /*access*/) {}
  /// The thread is about to yield, end or do an atomic. Its last store has reached memory.
  virtual void on_pause(const Thread& /*thread*/) {}
  /// The thread has called a maths function that a GPU only approximates.
  virtual void on_approximation(const Thread& /*thread*/) {}

  /// Comes before a read of bytes that have not all been written.
  virtual void on_undefined_read(const MemoryAccess& /*access*/) {}
  /// A value was used that came from this earlier read of an unwritten byte. An executor that
  /// follows such values sends this in place of on_undefined_read.
  virtual void on_unset_use(const MemoryAccess& /*read*/, bool /*is_only_copied*/) {}
  /// The race filter cannot rule out a race in the granule at this offset.
  virtual void on_race_candidate(const MemoryObject& /*object*/, std::size_t /*offset*/) {}

  virtual void on_block_start(const Block& /*block*/) {}
  virtual void on_block_end(const Block& /*block*/) {}
  /// The run was halted while this block still had live threads.
  virtual void on_halt(const Block& /*block*/, Halt /*reason*/) {}

  /// The thread has waited for the launch that its own launch depends on. Only PTX shows this.
  virtual void on_dependency_wait(const Thread& /*thread*/) {}
  virtual void on_fence(const Thread& /*thread*/, Scope /*scope*/) {}
  /// Every live thread has arrived at a barrier. Each thread's `site` says which barrier.
  virtual void on_barrier(const Block& /*block*/) {}
  virtual void on_proxy_fence(const Thread& /*thread*/, ProxySpaces /*spaces*/) {}
  virtual void on_arrival(const Block& /*block*/, const GateVisit& /*visit*/) {}
  virtual void on_pass(const Block& /*block*/, const GateVisit& /*visit*/) {}
  /// Whatever passes `to` also comes after the work of `from`.
  virtual void on_handover(const Gate& /*from*/, const Gate& /*to*/) {}
  virtual void on_warp_collective(const WarpCollective& /*collective*/) {}
  /// The thread's `site` is that of the warp operation.
  virtual void on_warp_misuse(const Thread& /*thread*/, const WarpMisuse& /*misuse*/) {}

  virtual void on_arithmetic(const Thread& /*thread*/, CodeAddress /*site*/,
                             const UndefinedArithmetic& /*arithmetic*/) {}
  /// The thread goes on after this event.
  virtual void on_misuse(const Thread& /*thread*/, CodeAddress /*site*/,
                         const fault::Misuse& /*misuse*/) {}
  /// The thread is ended after this event.
  virtual void on_fault(const Thread& /*thread*/, CodeAddress /*site*/, const Fault& /*fault*/) {}
};

class AccessObserver : public Observer {
 public:
  [[nodiscard]] bool watches_accesses() const final { return true; }
};

using Observers = std::vector<Observer*>;

}  // namespace warpdiff::detail::emu
