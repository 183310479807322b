#pragma once

// The checks that watch every run, each in a file of its own. The race checks are in races/.

#include <functional>
#include <memory>
#include <string>

#include "emu/checks/evidence.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// For an address in a slot that holds none of the job's buffers, what it points into, as a phrase
/// such as "`out`, which has been released". Empty if the slot was never used.
using SlotHistory = std::function<std::string(Address)>;

std::unique_ptr<Observer> check_alignment(Evidence& evidence);
std::unique_ptr<Observer> check_arithmetic(Evidence& evidence);
std::unique_ptr<Observer> check_barriers(Evidence& evidence);
std::unique_ptr<Observer> check_bounds(Evidence& evidence);
std::unique_ptr<Observer> check_pointers(Evidence& evidence, SlotHistory slot_history);
std::unique_ptr<Observer> check_progress(Evidence& evidence, double timeout);
/// What that check says of a time-out, less the threads.
Diagnostic timeout_finding(double timeout);
/// Failed assertions, stack overflow, and what the emulator cannot run.
std::unique_ptr<Observer> check_stops(Evidence& evidence);
/// Its findings are warnings, until an experiment shows that the values matter.
std::unique_ptr<Observer> check_uninitialized_reads(Evidence& evidence);
/// Reads from absent lanes are warnings, likewise.
std::unique_ptr<Observer> check_warp_masks(Evidence& evidence);

}  // namespace warpdiff::detail
