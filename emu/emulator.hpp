#pragma once

#include <cstdint>
#include <cstring>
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
#include "core/ptx/rounding.hpp"
#include "emu/checks/checks.hpp"
#include "emu/checks/races/races.hpp"
#include "emu/engine/engine.hpp"
#include "emu/footprint.hpp"
#include "emu/source/source_executor.hpp"

namespace warpdiff::detail::emu {

/// The new value of a variable whose initialiser holds addresses, and that is not one of the job's
/// regions because it still had that initial value.
struct ChangedVariable {
  const Variable* variable = nullptr;
  Contents bytes;
};

/// The result of one run of a launch.
struct Emulation {
  /// Every thread ran until it returned or faulted.
  bool finished = false;
  /// Only some of the blocks were run.
  bool is_sample = false;
  Behaviour behaviour;
  MemoryResult memory;
  std::string printed;
  std::vector<ChangedVariable> changed_variables;
  /// Null unless the kernel used the heap.
  std::shared_ptr<const KernelHeap> heap;
  /// The run stored the address of a function or a variable. Each executor and the
  /// GPU have their own such addresses. Only check() and run_unchecked() set this.
  bool stored_addresses = false;

  /// Every thread ran until it returned.
  [[nodiscard]] bool completed() const { return finished && !behaviour.faulted; }
};

struct CheckedEmulation {
  Emulation run;
  std::vector<Diagnostic> findings;
};

/// How a rerun differs from the checked run.
struct Variation {
  /// If set, this copy of the job is run. It may have other values in its memory.
  const Job* job = nullptr;
  UndefinedFill fill;
  /// If set, arithmetic rounds upward or downward at random, with this seed.
  std::optional<std::uint64_t> rounding_seed;
  MathError math_error;
  /// If set, one worker runs the launch in this order. `reseed` is added to the schedule's seed.
  std::optional<Schedule> schedule;
  std::uint64_t reseed = 0;
  /// If set, this observer sees the whole run, which then has one worker.
  Observer* observer = nullptr;
  /// If not empty, only the blocks with these linear indices run.
  std::vector<std::uint64_t> blocks;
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

/// The emulator's interface to the harness. It runs one valid launch on the CPU, first with every
/// check, and then again for each question that the harness has. Every run starts from the job's
/// memory. Only one run may be in progress in a process.
///
/// The parts are engine/ (memory, blocks and scheduling), source/ and ptx/ (the executors for g++'s
/// and nvcc's builds of the kernel), checks/ (observers that make findings) and debugger/ (a replay
/// for gdb). An Emulator uses one executor for all its runs.
class Emulator {
 public:
  /// Whether the user has suppressed a finding.
  using IsAllowed = std::function<bool(const Diagnostic&)>;

  /// Options::executor must be `source` or `ptx`. Throws Error if the kernel's code cannot be
  /// loaded.
  Emulator(const Job& job, Invoker invoke, const Options& options, const Target& target,
           SlotHistory slot_history, StackPools& stacks);

  [[nodiscard]] bool runs_ptx() const { return runs_ptx_; }
  [[nodiscard]] bool is_fast() const { return job_.build->mode == BuildMode::fast; }
  /// The time limit of a rerun, in seconds.
  [[nodiscard]] double rerun_timeout() const;
  /// Replaces the seconds of the time-out, but not the way in which they are counted.
  void set_timeout(double seconds) { settings_.timeout = seconds; }
  [[nodiscard]] std::uint64_t block_count() const {
    return settings_.sample.empty() ? volume(job_.shape.grid) : settings_.sample.size();
  }
  /// `tell` is given the errors of a long run as they are made, on the workers' threads but one at
  /// a time. It may be given one more than once.
  void tell_early(std::function<void(const Diagnostic&)> tell) { tell_early_ = std::move(tell); }
  /// Makes the runs count towards PtxExecutor::lines_never_run.
  void note_coverage() { settings_.notes_coverage = true; }

  /// Runs the launch with every check. Call this or run_unchecked before any other method.
  CheckedEmulation check(const IsAllowed& is_allowed);
  /// Runs the launch only for its result. The findings are limited to faults that stopped a thread,
  /// and those that shows_only_in_ptx() accepts.
  CheckedEmulation run_unchecked();

  /// Reruns the launch without checks. Two trials differ only as a result of their variations.
  [[nodiscard]] Trial try_with(const Variation& variation) const;
  /// Runs the locals build in rising order. Unset locals are 0 in it, unlike in the other runs.
  /// Nothing if the launch runs from PTX, or if that run does not complete.
  [[nodiscard]] std::optional<Memory> try_with_zeroed_locals() const;
  /// Reruns the launch from PTX that rounds in another way. Nothing if that is the same PTX.
  [[nodiscard]] std::optional<Emulation> try_rounding(ptx::RoundingChange change) const;
  /// Reruns the launch to find the last write to each of the bytes, if there is one.
  [[nodiscard]] std::vector<std::optional<Access>> find_writers(
      std::span<const RegionByte> bytes) const;
  /// Reruns the launch to find the threads that write any of these elements of a region.
  [[nodiscard]] std::optional<InvolvedThreads> find_writing_threads(std::size_t region,
                                                                    const IndexSet& elements) const;
  /// Runs the launch without checks, for a tracer that is made from region_addresses(). This needs
  /// no earlier run.
  void trace(FootprintTracer& tracer) const;
  [[nodiscard]] std::map<Address, std::size_t> region_addresses() const;
  /// Looks up the source lines of an access that an observer kept during a run.
  [[nodiscard]] Access resolve(const RawAccess& raw) const;

  /// Runs the host program's copy of the kernel, in rising order and in a process of its own.
  [[nodiscard]] HostBranchRun run_host_branches(KernelAddress host_kernel) const;
  /// If a debugger is attached, reruns the launch so that breakpoints fire and each finding stops
  /// the thread that it names. `has_finished` says whether the checked run finished.
  void replay_for_debugger(std::span<const Diagnostic> findings, bool has_finished) const;

 private:
  struct Pass;

  [[nodiscard]] Pass run_pass(std::size_t workers, RaceSearch* search,
                              std::optional<Schedule> schedule = std::nullopt) const;
  [[nodiscard]] Pass search_for_races(RaceCandidates candidates, bool are_blocks_apart,
                                      const IsAllowed& is_allowed) const;
  /// Reruns the launch to find which of the racing accesses are awaited stores or discarded reads.
  /// Returns whether any is.
  bool find_harmless_accesses(RaceSearch& search) const;
  /// Runs the locals build, if there is one. The findings are limited to misused locals.
  [[nodiscard]] std::optional<CheckedEmulation> run_locals_build(std::size_t workers,
                                                                 Schedule schedule) const;
  /// Adds the overruns of local variables, and the uses of those that have ended.
  void check_locals(CheckedEmulation& result) const;
  /// Drops the uses of unset locals in PTX, unless other values in their place change something.
  void drop_harmless_unset_locals(std::vector<Diagnostic>& findings) const;
  /// Adds what the launch does against its `__restrict__` parameters and non-coherent loads.
  void check_read_only_promises(CheckedEmulation& result) const;
  /// Reruns the launch, and calls visit(worker, access) for each write, on that worker's thread.
  void watch_writes(const std::function<void(std::size_t, const MemoryAccess&)>& visit) const;
  [[nodiscard]] Address start_of(std::size_t region) const;
  [[nodiscard]] DeviceMemory unchecked_memory(const Job& job, const UndefinedFill& fill) const;
  [[nodiscard]] RunSettings repeat_settings() const;
  [[nodiscard]] double ample_seconds() const;

  const Job& job_;
  Invoker invoke_;
  StackPools& stacks_;
  bool runs_ptx_;
  std::unique_ptr<const Executor> executor_;
  RunSettings settings_;
  SlotHistory slot_history_;
  std::size_t workers_;
  /// If false, only faults that stop a thread are reported.
  bool checks_all_;
  /// Two runs with several workers might behave differently, so reruns must use a single worker.
  bool depends_on_timing_ = true;
  double checked_seconds_ = 0;
  std::function<void(const Diagnostic&)> tell_early_;
};

/// The offsets of the aligned 8-byte words that differ between two values of one memory, and whose
/// value in `after` is one that `accepts` takes.
std::vector<std::size_t> changed_words(const Contents& before, const Contents& after,
                                       auto accepts) {
  std::vector<std::size_t> offsets;
  for (const std::size_t index : after.differing_chunks(before)) {
    const Bytes* chunk = after.find_chunk(index);
    for (std::size_t at = 0; chunk != nullptr && at + sizeof(Address) <= chunk->size();
         at += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, &(*chunk)[at], sizeof word);
      const std::size_t offset = index * Contents::chunk_bytes + at;
      if (accepts(word) && word != before.read_value<Address>(offset)) {
        offsets.push_back(offset);
      }
    }
  }
  return offsets;
}

/// Whether a second opinion adds this finding to the source's: a stale load, or an unset local.
bool shows_only_in_ptx(const Diagnostic& finding);

/// A variable's bytes before any kernel ran. Any addresses in them are the PTX executor's.
const Contents& initial_bytes(const Build& build, const Variable& variable);

}  // namespace warpdiff::detail::emu
