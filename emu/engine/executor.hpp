#pragma once

#include <span>
#include <vector>

#include "core/os/elf/dwarf.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail {

/// One way of executing the kernels of one build.
///
/// An executor derives its own classes from Worker and Block, and calls the engine's inline
/// functions directly. So no access and no switch between threads goes through a virtual call.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Runs a launch, whose shape must be valid, with one worker for each set of observers. A run
  /// with one worker is deterministic, and only such a run can prove a deadlock.
  virtual RunResult execute(const Job& job, const DeviceMemory& memory, const RunSettings& settings,
                            std::span<const Observers> observers) const = 0;

  /// Whether the executor reports loads and stores to the engine. Most checks need them.
  [[nodiscard]] virtual bool reports_accesses() const = 0;
  /// The source line of a code address, then the inlined calls that led there. Empty if unknown.
  [[nodiscard]] virtual std::vector<Frame> frames_at(CodeAddress site) const = 0;
  /// Where the executor's code expects a __device__ or __constant__ variable.
  [[nodiscard]] virtual Address address_of(const Variable& variable) const = 0;
  /// A variable's bytes before any kernel ran.
  [[nodiscard]] virtual const Contents& initial_bytes(const Variable& variable) const = 0;
};

}  // namespace warpdiff::detail
