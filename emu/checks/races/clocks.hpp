#pragma once

// The clocks that threads hand to each other through fences, atomics and gates.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>

#include "emu/checks/races/trace.hpp"

namespace warpdiff::detail::emu {

/// Some accesses that are ordered before a point of a run.
struct Clock {
  VectorClock all;
  /// Those of them that a fence.proxy.async for each memory has since followed.
  VectorClock proxied_shared;
  VectorClock proxied_global;

  [[nodiscard]] bool empty() const { return all.empty(); }
  [[nodiscard]] bool is_copy_of(const Clock& other) const {
    return all.is_copy_of(other.all) && proxied_shared.is_copy_of(other.proxied_shared) &&
           proxied_global.is_copy_of(other.proxied_global);
  }
  void join(const Clock& other) {
    if (other.empty()) {
      return;
    }
    all.join(other.all);
    if (!other.proxied_shared.empty() || !other.proxied_global.empty()) {
      proxied_shared.join(other.proxied_shared);
      proxied_global.join(other.proxied_global);
    }
  }
};

/// What has been released, split by the scope that a thread needs in order to acquire it.
struct ScopedClock {
  /// Threads of the releasing block can acquire this with any scope.
  Clock block;
  /// Empty in a launch with no clusters.
  Clock cluster;
  Clock device;

  [[nodiscard]] bool empty() const { return block.empty() && cluster.empty() && device.empty(); }
  void join(const ScopedClock& other) {
    block.join(other.block);
    cluster.join(other.cluster);
    device.join(other.device);
  }
  /// Calls visit(clock) for each clock that the scope reaches.
  void for_each_within(Scope scope, auto visit) {
    visit(block);
    if (scope >= Scope::cluster) {
      visit(cluster);
    }
    if (scope >= Scope::device) {
      visit(device);
    }
  }
};

/// A block, and the first block of its cluster.
struct BlockPlace {
  std::uint32_t block = 0;
  std::uint32_t cluster = 0;

  /// The least scope that includes both blocks.
  [[nodiscard]] Scope scope_with(BlockPlace other) const {
    if (cluster != other.cluster) {
      return Scope::device;
    }
    return block == other.block ? Scope::block : Scope::cluster;
  }
};

/// The release clock of each memory location: what the writes that led to its value released. This
/// models PTX's observation order, which runs from a strong write through any atomic updates to a
/// read, and in which each step must be morally strong.
class ReleaseClocks {
 public:
  /// The clocks that a strong read observes.
  [[nodiscard]] ScopedClock read(const TracedAccess& access, BlockPlace reader) const;
  /// Call for every write. `released` is empty if the write is not strong.
  void write(const TracedAccess& access, BlockPlace writer, const ScopedClock& released);

 private:
  struct Release {
    /// The instruction and the block that wrote the location last.
    Instruction instruction;
    BlockPlace writer;

    Clock to_device;
    std::map<std::uint32_t, Clock> to_cluster;
    std::unordered_map<std::uint32_t, Clock> to_block;

    [[nodiscard]] bool is_observed_by(const TracedAccess& access, BlockPlace place) const {
      return are_morally_strong(instruction, access.instruction, writer.scope_with(place));
    }
  };

  void erase_overlapping(const TracedAccess& access);

  /// No two of these locations overlap.
  std::map<Address, Release> locations_;
};

/// What has arrived at the phases of one gate.
class GateClock {
 public:
  void arrive(Time phase, const Clock& clock) { open_[phase].join(clock); }
  /// What has arrived at this phase and all earlier ones.
  const Clock& up_to(Time phase);
  /// What has arrived at this phase alone. It forgets the earlier ones.
  const Clock& only(Time phase);

 private:
  std::map<Time, Clock> open_;
  Clock passed_;
};

}  // namespace warpdiff::detail::emu
