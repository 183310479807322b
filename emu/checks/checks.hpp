#pragma once

// The emulator's checks. Most are Observers, of which each worker has its own, so they need no
// locks. A check gives what it finds to a FindingCollector, as a fact from core/findings/facts.
//
// To add a check, declare its fact, write an Observer in this folder, declare its factory here, and
// list it in WorkerChecks, in emu/emulator.cpp. The race checks are in races/.

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "emu/checks/collector.hpp"
#include "emu/engine/device_memory.hpp"

namespace warpdiff::detail::emu {

/// Names the buffer that an address points into, when that buffer is not one of the job's. Gives
/// nothing if the address's slot has never been used.
using SlotHistory = std::function<std::optional<fact::UnusableBuffer>(Address)>;

/// Reports undefined arithmetic, and every Fault that ends a thread.
std::unique_ptr<Observer> check_faults(FindingCollector& collector, SlotHistory slot_history);
std::unique_ptr<Observer> check_barriers(FindingCollector& collector);
/// A shuffle from an absent lane is a warning, until the harness shows that its value matters.
std::unique_ptr<Observer> check_warp_masks(FindingCollector& collector);
/// Reports where the threads are when a run deadlocks or times out.
std::unique_ptr<Observer> check_progress(FindingCollector& collector);
/// An uninitialised read is a warning, until the harness shows that the value matters.
std::unique_ptr<Observer> check_uninitialized_reads(FindingCollector& collector);

// The remaining checks are called after a run.

/// Finds memory that changed although the race filter saw no access to it. Code that the executor
/// does not report wrote it, so that write was not checked.
void check_unseen_writes(const Job& job, const DeviceMemory& memory, const Memory& result,
                         FindingCollector& collector);

/// Runs a job with one worker, always in the same order. Returns whether it ran to its end.
using WatchedRun = std::function<bool(const Job&, Observer&)>;

/// Finds memory that is written, and is reached both through a __restrict__ parameter and through
/// another pointer. It calls `run` only if two parameters point into one buffer.
std::vector<Diagnostic> check_restrict_aliases(const Job& job, const Executor& executor,
                                               const WatchedRun& run);

/// Finds a non-coherent load, as __ldg makes, of what the launch wrote before. It calls `run` only
/// if memory that was loaded in that way has changed.
std::optional<Diagnostic> check_stale_loads(const Job& job, const Executor& executor,
                                            const Behaviour& behaviour, const Memory& result,
                                            const WatchedRun& run);

}  // namespace warpdiff::detail::emu
