#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/model/index_set.hpp"
#include "emu/checks/collector.hpp"
#include "emu/checks/races/history.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// The stretches of memory in which there may be a race. For shared memory that holds for every
/// block.
class RaceCandidates {
 public:
  void insert(const MemoryObject& object, std::size_t offset) {
    stretches_[object.identity].insert(offset / stretch_bytes);
  }

  [[nodiscard]] bool overlap(const MemoryObject& object, std::size_t offset,
                             std::size_t size) const;
  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  /// True if that added any.
  bool merge(const RaceCandidates& other);

 private:
  static constexpr std::size_t stretch_bytes = 64;

  /// By MemoryObject::identity.
  std::map<Address, IndexSet> stretches_;
};

/// The quick half of race detection, which any number of workers run at once. It finds all memory
/// where two threads' accesses conflict with no sync between them. Most kernels have none, and
/// so are proven free of races; the rest go on to check_races.
std::unique_ptr<Observer> collect_race_candidates(RaceCandidates& candidates);

/// What one run of the detector is to look at, and how far it came.
struct RaceSearch {
  RaceCandidates candidates;
  HistoryWindow window;
  /// As History::window_end, once the run is over.
  std::optional<Address> window_end;
};

/// The exact half of race detection: happens-before, for the memory that the screen suspects.
/// It needs a run with one worker.
std::unique_ptr<Observer> check_races(FindingCollector& collector, RaceSearch& search);

}  // namespace warpdiff::detail
