#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "emu/engine/events.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/worker.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

/// What malloc and new give to device code during one run. Allocations lie far apart and no address
/// is used twice, so overruns and dangling pointers are found. Any worker may use the heap.
class DeviceHeap {
 public:
  DeviceHeap(bool has_race_filter, const UndefinedFill& fill)
      : has_race_filter_(has_race_filter), fill_(fill) {}

  /// Gives 0 if the heap is full, as a GPU does.
  Address allocate(std::size_t bytes, std::size_t alignment, const Thread& thread,
                   const PtxInstruction& call);
  /// Gives the fault, if the address is not that of a live allocation.
  std::optional<Fault> release(Address address, const PtxInstruction& call);

  /// The live allocation that an address lies in or beside, or null.
  [[nodiscard]] const MemoryObject* allocation_near(Address address) const;
  /// What is wrong with an access to an allocation that has been freed.
  [[nodiscard]] std::optional<Fault> stray_fault(const Attempt& attempt) const;
  /// Call at the end of a run. The heap does not last, so an allocation that is still live makes
  /// the launch unsupported.
  [[nodiscard]] Halt report_survivors() const;

 private:
  struct Allocation {
    MemoryObject object;
    /// The thread that allocated it, and where.
    const Thread* maker = nullptr;
    CodeAddress site = 0;
    std::optional<fact::UnusableBuffer> freed;
  };

  [[nodiscard]] const Allocation* find(Address address) const;

  bool has_race_filter_;
  const UndefinedFill& fill_;
  mutable std::mutex mutex_;
  /// The bytes, the flags for written bytes, and the race filter's cells.
  Mapping bytes_;
  Mapping defined_;
  Mapping cells_;
  std::size_t used_bytes_ = 0;
  std::map<Address, Allocation> allocations_;
};

}  // namespace warpdiff::detail::emu
