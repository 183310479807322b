#pragma once

#include <memory>
#include <optional>

#include "emu/checks/collector.hpp"
#include "emu/checks/races/history.hpp"
#include "emu/checks/races/screen.hpp"

namespace warpdiff::detail {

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
