#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include "emu/checks/races/trace.hpp"

namespace warpdiff::detail {

/// What has been released, by the scope that it takes to acquire it.
struct ScopedClock {
  /// Between threads of one block, any scope will do.
  VectorClock block;
  VectorClock device;

  [[nodiscard]] bool empty() const { return block.empty() && device.empty(); }
  void join(const ScopedClock& other);
};

/// For each location of some memory, what the writes that led to its value have released.
/// This is PTX's observation order: it runs from a strong write through any atomic updates to a
/// read, and each step must be morally strong.
class ReleaseClocks {
 public:
  /// What a strong read observes.
  [[nodiscard]] ScopedClock read(const TracedAccess& access) const;
  /// Takes every write. `released` is empty for one that is not strong.
  void write(const TracedAccess& access, const ScopedClock& released);

 private:
  struct Release {
    /// The last write.
    Instruction instruction;
    std::uint32_t block = 0;

    VectorClock to_device;
    std::unordered_map<std::uint32_t, VectorClock> to_block;

    [[nodiscard]] bool is_observed_by(const TracedAccess& access) const;
  };

  void erase_overlapping(const TracedAccess& access);

  /// No two overlap.
  std::map<Address, Release> locations_;
};

}  // namespace warpdiff::detail
