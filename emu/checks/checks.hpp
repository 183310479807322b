#pragma once

// The checks that watch every run, each in a file of its own. The race checks are in races/.

#include <functional>
#include <memory>
#include <string>

#include "emu/checks/collector.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// For an address in a slot that holds none of the job's buffers, what it points into, as a phrase
/// such as "`out`, which has been released". Empty if the slot was never used.
using SlotHistory = std::function<std::string(Address)>;

std::unique_ptr<Observer> check_alignment(FindingCollector& collector);
std::unique_ptr<Observer> check_arithmetic(FindingCollector& collector);
std::unique_ptr<Observer> check_barriers(FindingCollector& collector);
std::unique_ptr<Observer> check_bounds(FindingCollector& collector);
std::unique_ptr<Observer> check_pointers(FindingCollector& collector, SlotHistory slot_history);
std::unique_ptr<Observer> check_progress(FindingCollector& collector, double timeout);
/// What that check says of a time-out, less the threads.
Diagnostic timeout_finding(double timeout);
/// Failed assertions, stack overflow, and what the emulator cannot run.
std::unique_ptr<Observer> check_stops(FindingCollector& collector);
/// Its findings are warnings, until an experiment shows that the values matter.
std::unique_ptr<Observer> check_uninitialized_reads(FindingCollector& collector);
/// Reads from absent lanes are warnings, likewise.
std::unique_ptr<Observer> check_warp_masks(FindingCollector& collector);

}  // namespace warpdiff::detail
