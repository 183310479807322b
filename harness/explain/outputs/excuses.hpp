#pragma once

#include <optional>
#include <vector>

#include "emu/emulator.hpp"
#include "emu/observers.hpp"
#include "harness/explain/outputs/order_spread.hpp"
#include "harness/explain/outputs/sensitivity.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// The two extremes, and then shuffles.
Schedule schedule_of_trial(std::size_t trial);

/// Finds out by experiment whether a result that differs from the emulator's is as right as it.
/// Each experiment is run once, when it is first needed.
class Excuses {
 public:
  struct Excuse {
    /// For Diagnostic::cause.
    Cause cause;
    const char* explanation;
  };

  Excuses(const Setup& setup, const Emulator& emulator, const Emulation& checked,
          Sensitivity& sensitivity)
      : setup_(setup), emulator_(emulator), checked_(checked), sensitivity_(sensitivity) {}

  /// `other` is a result for the region that differs from the emulator's.
  std::optional<Excuse> find(std::size_t region, const Contents& other);
  /// Whether it is within the launch's sensitivity to rounding, and the rule lets that count.
  bool rounding_explains(std::size_t region, const Contents& other);
  /// Whether the emulator's own result for the region depends on the order of atomics.
  bool order_matters(std::size_t region);

 private:
  struct Reordered {
    Emulation run;
    WriteFootprintObserver writes;
  };

  [[nodiscard]] bool agrees(std::size_t region, const Contents& other, const Rule& rule) const;
  [[nodiscard]] Writers writers_of(std::size_t region) const;
  bool order_explains(std::size_t region, const Contents& other);
  bool spread_explains(std::size_t region, const Contents& other, std::size_t orders);
  /// The region's results in those orders that ended as the checked run did.
  std::vector<Contents> reordered_results(std::size_t region, std::size_t orders);

  const Setup& setup_;
  const Emulator& emulator_;
  const Emulation& checked_;
  Sensitivity& sensitivity_;
  std::vector<Reordered> reordered_;
};

}  // namespace warpdiff::detail
