#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/options.hpp>

#include "core/findings/diagnostic.hpp"
#include "core/findings/pictures.hpp"
#include "core/model/job.hpp"
#include "emu/checks/checks.hpp"
#include "emu/checks/races/races.hpp"
#include "emu/engine/engine.hpp"
#include "emu/source/source_executor.hpp"

namespace warpdiff::detail {

/// One run of a launch.
struct Emulation {
  /// Every thread ran until it returned or faulted.
  bool finished = false;
  /// Only some of the blocks were run.
  bool is_sample = false;
  Behaviour behaviour;
  MemoryResult memory;
  std::string printed;
};

Emulation emulation_of(RunResult result, const DeviceMemory& memory);

struct CheckedEmulation {
  Emulation run;
  std::vector<Diagnostic> findings;
};

/// How a further run is to differ from the checked one.
struct Variation {
  /// A copy of the job, with other values in its memory.
  const Job* job = nullptr;
  UndefinedFill fill;
  /// Rounds upward or downward at random, as drawn from this.
  std::optional<std::uint64_t> rounding_seed;
  MathError math_error;
  /// Runs with one worker in this order, and with `reseed` added to the seed.
  std::optional<Schedule> schedule;
  std::uint64_t reseed = 0;
  /// Is told of the whole run, which then has one worker.
  Observer* observer = nullptr;
};

struct Trial {
  Emulation run;
  /// A digest of which thread touched which address.
  std::uint64_t footprint = 0;
};

/// A byte of one of a job's regions.
struct RegionByte {
  std::size_t region = 0;
  std::size_t offset = 0;
};

/// Runs one valid launch on the CPU: first with every check, then again for any question that is
/// left. Each run starts from the job's memory. Only one may be running in a process.
class Emulator {
 public:
  /// Whether the user has excused a finding.
  using IsAllowed = std::function<bool(const Diagnostic&)>;

  Emulator(const Job& job, Invoker invoke, const Options& options, const Target& target,
           SlotHistory slot_history);

  /// Call this first.
  CheckedEmulation check(const IsAllowed& is_allowed);
  /// Or this, where only the result is wanted. Its findings are those that stopped a thread.
  CheckedEmulation run_unchecked();

  /// Without checks. Two trials differ only by what their variations make differ.
  [[nodiscard]] Trial try_with(const Variation& variation) const;
  /// The last write to each of the bytes, where there is one.
  [[nodiscard]] std::vector<std::optional<Access>> find_writers(
      std::span<const RegionByte> bytes) const;
  /// The threads that write any of those elements of a region, if there are any.
  [[nodiscard]] std::optional<InvolvedThreads> find_writing_threads(std::size_t region,
                                                                    const IndexSet& elements) const;
  /// Looks up the source lines of an access that an observer kept during a run.
  [[nodiscard]] Access resolve(const RawAccess& raw) const;

  /// Runs the host program's copy of the kernel, in rising order and in a process of its own.
  [[nodiscard]] HostBranchRun run_host_branches(KernelAddress host_kernel) const;
  /// If a debugger is attached, runs the launch once more, where its breakpoints fire and each of
  /// the findings stops the thread that it names. `has_finished` tells of the checked run.
  void replay_for_debugger(std::span<const Diagnostic> findings, bool has_finished) const;

 private:
  struct Pass;

  [[nodiscard]] Pass run_pass(std::size_t workers, RaceSearch* search) const;
  [[nodiscard]] Pass search_for_races(RaceCandidates candidates, const IsAllowed& is_allowed) const;
  /// Is the WatchedRun of check_restrict_aliases.
  bool run_watched(const Job& job, Observer& observer) const;
  [[nodiscard]] DeviceMemory unchecked_memory(const Job& job, const UndefinedFill& fill) const;
  [[nodiscard]] RunSettings repeat_settings() const;

  const Job& job_;
  Invoker invoke_;
  std::unique_ptr<const Executor> executor_;
  RunSettings settings_;
  SlotHistory slot_history_;
  std::size_t workers_;
  /// Else only what stops a thread is looked for.
  bool checks_all_;
  /// With several workers, the launch might not do the same twice.
  bool depends_on_timing_ = true;
  double checked_seconds_ = 0;
};

/// A variable's bytes before any kernel ran.
const Contents& initial_bytes(const Build& build, const Variable& variable);

}  // namespace warpdiff::detail
