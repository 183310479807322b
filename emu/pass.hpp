#pragma once

// What the files that define Emulator's methods have in common. A pass is one run with checks.

#include <memory>
#include <vector>

#include "emu/emulator.hpp"

namespace warpdiff::detail::emu {

/// The checks of one worker, and what they find.
struct WorkerChecks {
  WorkerChecks(const Job& job, const SlotHistory& slot_history, bool checks_all,
               RaceSearch* search) {
    checks.push_back(check_faults(collector, slot_history));
    checks.push_back(check_progress(collector));
    checks.push_back(check_warp_masks(collector));
    checks.push_back(check_uninitialized_reads(collector));
    if (!checks_all) {
      return;
    }
    checks.push_back(check_barriers(collector));
    if (search != nullptr) {
      checks.push_back(check_races(collector, *search, job));
    }
  }

  [[nodiscard]] Observers observers() {
    Observers all{&candidates};
    for (const std::unique_ptr<Observer>& check : checks) {
      all.push_back(check.get());
    }
    return all;
  }

  FindingCollector collector;
  RaceCandidates candidates;
  std::vector<std::unique_ptr<Observer>> checks;
};

inline bool is_error(const Diagnostic& finding) {
  return finding.severity == Severity::error;
}

struct Emulator::Pass {
  Emulation run;
  Halt halt = Halt::none;
  FindingCollector collector;
  RaceCandidates candidates;
  /// What `collector` gives, once source lines have been looked up.
  std::vector<Diagnostic> findings;
};

Emulation emulation_of(RunResult result, const Job& job, const Executor& executor,
                       const DeviceMemory& memory);

}  // namespace warpdiff::detail::emu
