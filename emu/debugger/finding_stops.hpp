#pragma once

#include <span>
#include <vector>

#include "core/model/job.hpp"
#include "emu/debugger/trap.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/executor.hpp"

namespace warpdiff::detail {

/// Stops in the debugger when a thread that a finding names first reaches the finding's line.
class FindingStops final : public AccessObserver {
 public:
  /// `is_optimised` says whether the job's emulator image was compiled with optimisation.
  FindingStops(const Job& job, const Executor& executor, std::span<const Diagnostic> findings,
               bool is_optimised);

  [[nodiscard]] bool empty() const { return stops_.empty(); }
  /// Halts a launch that may never end after this much running time, not counting time spent
  /// stopped. If there is a time-out finding, the debugger stops there first.
  void halt_after(double seconds);
  /// Prints the findings that this run did not reach.
  void say_what_was_missed() const;

  void on_access(const MemoryAccess& access) override;
  void on_pause(const Thread& thread) override;
  void on_arithmetic(const Thread& thread, CodeAddress site,
                     const UndefinedArithmetic& arithmetic) override;
  void on_fault(const Thread& thread, CodeAddress site, const Fault& fault) override;

 private:
  enum class Event { access, pause, arithmetic, fault, tick };

  struct Stop {
    const Diagnostic* finding;
    const Access* access;
    Event event;
    bool is_done = false;

    [[nodiscard]] bool awaits(const Thread& thread, Event which) const;
  };

  static Event event_of(const Diagnostic& finding, const Access& access);

  void try_stops(const Thread& thread, Event event, const MemoryAccess* access = nullptr);
  [[nodiscard]] SourcePlace place_of(CodeAddress site) const;
  [[nodiscard]] Address address_to_show(CodeAddress site, const Stop& stop) const;
  void announce(Stop& stop, const Thread& thread) const;
  bool tick(Address instruction, double seconds_run, double most_seconds);

  const Job& job_;
  const Executor& executor_;
  bool is_optimised_;
  std::vector<Stop> stops_;
  Trap trap_;
};

}  // namespace warpdiff::detail
