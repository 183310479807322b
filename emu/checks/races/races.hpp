#pragma once

// Race detection has two stages.
//
// 1. The race filter (emu/engine/race_filter.hpp) runs on all workers. It knows only barriers, and
//    flags memory where two threads conflict. Most kernels have no such candidates, and so no race.
// 2. Otherwise the launch runs again, with a happens-before detector for the PTX
//    memory model (detector.hpp). Threads have vector clocks, and a location has a release clock
//    that fences and atomics pass on (ordering.hpp). Shadow memory keeps the epochs of earlier
//    accesses to each candidate word (history.hpp). Two accesses race if they overlap, one writes,
//    they are not both atomics of sufficient scope, and neither happens before the other.
//    Asynchronous work is an actor of its own, which only its gate orders (emu/engine/gate.hpp).
//
// Limits: only the accesses that this run makes are checked, and a lock that two threads happen to
// pass between them can hide a race. Every read sees the latest write, so no weak-memory outcome is
// tried. If the shadow memory does not fit, further runs cover the rest. See
// docs/reference/races.md.

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "core/model/index_set.hpp"
#include "emu/checks/collector.hpp"
#include "emu/checks/races/discarded_reads.hpp"
#include "emu/checks/races/history.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail::emu {

/// Collects the ranges of memory in which the race filter cannot rule out a race. A range in a
/// shared variable is a candidate in every block.
class RaceCandidates final : public Observer {
 public:
  void on_race_candidate(const MemoryObject& object, std::size_t offset) override {
    stretches_[object.identity].insert(offset / stretch_bytes);
    are_all_shared_ &= object.space == Space::shared;
  }

  [[nodiscard]] bool overlap(const MemoryObject& object, std::size_t offset,
                             std::size_t size) const;
  [[nodiscard]] bool has_any_in(const MemoryObject& object) const {
    return stretches_.contains(object.identity);
  }
  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  [[nodiscard]] bool are_all_shared() const { return are_all_shared_; }
  /// Returns whether any candidate was new.
  bool merge(const RaceCandidates& other);

 private:
  static constexpr std::size_t stretch_bytes = 64;

  /// The indices of the candidate ranges, by MemoryObject::identity.
  std::map<Address, IndexSet> stretches_;
  bool are_all_shared_ = true;
};

/// What one run of the detector is to check, and how far it got.
struct RaceSearch {
  RaceCandidates candidates;
  HistoryWindow window;
  /// The sites of the volatile stores that threads are known to wait for (awaited_stores.hpp).
  std::set<CodeAddress> awaited_stores;
  DiscardedReads discarded_reads;
  /// After the run: the sites of the racing plain reads of variables, which nvcc may have added.
  std::set<CodeAddress> racing_variable_reads;
  /// After the run: whether some race had a volatile store, which may yet prove to be awaited.
  bool has_racing_volatile_store = false;
  /// After the run: whether a thread took a lock and gave it back.
  bool has_lock = false;
  /// After the run: the lowest address that was not covered, if the history ran out of room.
  std::optional<Address> window_end;

  /// Adds the results of another worker's copy of this search.
  void merge(const RaceSearch& other);
};

/// Runs the happens-before detector on the candidates. It sees only the blocks of its own
/// worker, so a run may have several only if its blocks share no candidate and no flag.
std::unique_ptr<Observer> check_races(FindingCollector& collector, RaceSearch& search,
                                      const Job& job);

}  // namespace warpdiff::detail::emu
