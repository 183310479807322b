#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "emu/emulator.hpp"
#include "harness/compare/residue.hpp"

namespace warpdiff::detail {

/// A copy of the job in which, for most seeds, the floats have other last bits.
Job with_disturbed_inputs(const Job& job, std::uint64_t seed);
/// A rerun of such a job with every rounding drawn at random. It refers to the job.
Variation disturbance(const Job& job, std::uint64_t seed);

/// Measures how far rounding can move each float that a launch writes. It reruns the launch with
/// every rounding drawn at random, and only as often as a question takes.
class Sensitivity {
 public:
  Sensitivity(const Job& job, const Emulator& emulator, const Emulation& checked)
      : job_(job), emulator_(emulator), checked_(checked) {}

  /// What rounding cannot account for, of some differences in a region.
  Residue beyond_rounding(std::size_t region, Residue differences);

 private:
  void run_steadily();
  void rerun();
  [[nodiscard]] bool ended_alike(const Emulation& run) const;

  const Job& job_;
  const Emulator& emulator_;
  const Emulation& checked_;
  /// Of a rerun that rounds as usual. The checked run may have had its atomics in another order.
  std::optional<std::uint64_t> steady_footprint_;
  /// By region. Empty until one is needed.
  std::vector<Leeway> leeways_;
  std::size_t reruns_ = 0;
  /// Those that took the steady one's course, and so count.
  std::size_t faithful_reruns_ = 0;
};

}  // namespace warpdiff::detail
