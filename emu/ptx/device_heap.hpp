#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/model/job.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/worker.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

/// What malloc and new give to device code during one run, which starts from Job::heap. Allocations
/// lie apart and no address is used twice, so overruns and dangling pointers are found. Any worker
/// may use the heap.
class DeviceHeap {
 public:
  DeviceHeap(const Job& job, bool has_race_filter, const UndefinedFill& fill)
      : job_(job), has_race_filter_(has_race_filter), fill_(fill) {}
  ~DeviceHeap();

  /// Whether an address is one of the heap's. They are the same in every run.
  static bool contains(Address address);

  /// Gives 0 if the heap is full, as a GPU does, and nothing if its addresses are used up.
  std::optional<Address> allocate(std::size_t bytes, std::size_t alignment);
  /// Gives the fault, if the address is not that of a live allocation.
  std::optional<Fault> release(Address address, const PtxInstruction& call);

  /// The live allocation that an address lies in or beside, or null.
  [[nodiscard]] const MemoryObject* allocation_near(Address address);
  /// What is wrong with an access to the heap that is near no live allocation.
  [[nodiscard]] std::optional<Fault> stray_fault(const Attempt& attempt);
  /// The heap at the end of the run, or null if the run did not use it.
  [[nodiscard]] std::shared_ptr<const KernelHeap> result() const;

 private:
  struct Allocation {
    MemoryObject object;
    /// The place where this run freed it, or empty.
    std::string freed_at;
  };

  [[nodiscard]] bool is_open() const { return defined_.data() != nullptr; }
  /// Locks the heap. The first call maps it, and loads the job's blocks.
  [[nodiscard]] std::unique_lock<std::mutex> open();
  const MemoryObject& add(std::size_t offset, std::size_t bytes);
  [[nodiscard]] Allocation* find(Address address);
  /// Says where an address was freed, if it was.
  [[nodiscard]] std::optional<fact::UnusableBuffer> history_of(Address address);

  const Job& job_;
  bool has_race_filter_;
  const UndefinedFill& fill_;
  std::mutex mutex_;
  /// The flags for written bytes, and the race filter's cells.
  Mapping defined_;
  Mapping cells_;
  /// The offsets up to which earlier launches have allocated, and this one has.
  std::size_t earlier_end_ = 0;
  std::size_t end_ = 0;
  std::size_t live_bytes_ = 0;
  std::map<Address, Allocation> allocations_;
};

}  // namespace warpdiff::detail::emu
