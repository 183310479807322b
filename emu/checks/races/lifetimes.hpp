#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "emu/checks/collector.hpp"
#include "emu/checks/races/ordering.hpp"

namespace warpdiff::detail::emu {

/// Shared memory exists only while its block runs. This checks that another block's accesses to it
/// come after the block's start, and that those and all bulk copies come before its end.
class SharedLifetimes {
 public:
  SharedLifetimes(const Ordering& ordering, FindingCollector& collector)
      : ordering_(ordering), collector_(collector) {}

  void note_access(const MemoryAccess& access, const TracedAccess& traced);
  void note_arrival(const Block& block, const GateVisit& visit);
  /// Call when all of the block's cluster has ended, while the Ordering still has the block.
  void end_block(const Block& block);

 private:
  /// The latest access by one instruction of one thread, or of the work at one gate.
  struct Use {
    Epoch epoch;
    /// The thread's first arrival since. Even a relaxed one shows that the access has been made.
    std::optional<Epoch> arrival;
    const Thread* thread = nullptr;
    const MemoryObject* object = nullptr;
    std::size_t offset = 0;
    Operation operation{};
    /// The same, at the cluster's barrier.
    std::optional<Epoch> cluster_arrival;
  };

  void report(fact::SharedLifetime::Form form, CodeAddress site, const Use& use,
              const Block& holder);

  const Ordering& ordering_;
  FindingCollector& collector_;
  /// By the block and thread of the use's epoch, then its site, then the block that holds the
  /// memory.
  std::map<std::tuple<std::uint32_t, std::uint32_t, CodeAddress, const Block*>, Use> uses_;
};

}  // namespace warpdiff::detail::emu
