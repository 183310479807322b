#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/compare.hpp>
#include <warpdiff/detail/kernel.hpp>
#include <warpdiff/launch.hpp>

#include "core/findings/fact.hpp"
#include "core/findings/facts/outputs.hpp"
#include "core/findings/report_data.hpp"
#include "core/model/job.hpp"
#include "device/client/live_gpu.hpp"
#include "emu/checks/checks.hpp"
#include "emu/emulator.hpp"
#include "emu/source/fiber.hpp"
#include "emu/source/identify.hpp"
#include "harness/report/suppressions.hpp"

// The pipeline checks one launch: it runs the kernel on the emulator and on a GPU, compares the two
// results, and explains what differs. It takes values and returns one. The caller applies that
// result: it stores the memory, prints the kernel's output and calls save_files().

namespace warpdiff::detail::harness {

/// What the test says about one of a job's regions. For a variable, all members keep their
/// defaults.
struct RegionUse {
  Rule rule;
  /// An argument points into the region, and that pointer is not to const.
  bool passed_for_writing = false;
  /// The test called Buffer::partial, so the kernel need not write every element.
  bool partial = false;
  /// Null if the buffer has no host reference.
  const HostReference* reference = nullptr;
  /// The region is a test's Buffer, of which the test asserts that both sides agree.
  bool is_tests_buffer = false;
  /// As Allocation::line.
  std::string line;
};

/// A launch with a snapshot of its memory, for one build of its kernel.
struct Setup {
  Job job;
  /// One for each of the job's regions.
  std::vector<RegionUse> uses;
  /// Types that g++ and nvcc lay out differently, in the parameters or the buffers they point to.
  std::vector<LayoutConflict> layout_conflicts;
  /// Why the launch cannot be checked, if it cannot.
  std::optional<Fact> problem;
  /// The arguments, or memory that they lead to, hold an address that only the PTX executor knows:
  /// that of a function or a variable. Nothing else can then run the launch.
  bool holds_ptx_addresses = false;
  /// For a launch that the GPU is to run alone. The job lacks the contents of resident buffers.
  device::Residence residence;

  [[nodiscard]] bool lacks_contents() const {
    return std::ranges::any_of(
        job.regions, [&](const Region& region) { return residence.is_resident(region.address); });
  }
};

class LaunchMemo;

/// What a budget allows one launch.
struct Allowance {
  /// If checking every block would take longer than this, a sample is checked.
  double seconds = 0;
  bool is_known_to_fit = false;
  /// If the launch is not checked, a live GPU runs it and the emulator does not.
  bool may_run_on_gpu_alone = false;
  /// Its blocks are known not to wait for each other.
  bool can_be_sampled = false;
  /// Its results have to come back from the GPU, since later launches follow the pointers in them.
  bool stores_pointers = false;
};

struct LaunchRequest {
  Launch shape;
  KernelCall call;
  /// Absent if the compile step did not see the launched function.
  std::optional<emu::KernelIdentity> identity;
  bool cooperative = false;
  /// If false, only the emulator runs the launch, and reports only faults that stop a thread.
  bool is_checked = true;
  /// It may start before the launch before it has ended, by programmatic dependent launch.
  bool is_dependent = false;
  /// What to do if it waits for ever for a flag that the host or another stream might set.
  enum class Patience { last_try, may_retry, unjudged } patience{};
  /// Another stream or host thread may yet set such a flag.
  bool has_peers = false;
  /// If set, this holds the bytes of `call`'s arguments.
  std::shared_ptr<const void> storage;
  /// Absent if there is no budget.
  std::optional<Allowance> allowance;
  /// A long launch names each error on stderr as soon as it is made.
  bool tells_early = false;

  [[nodiscard]] bool is_for_gpu_alone() const {
    return !is_checked && allowance && allowance->may_run_on_gpu_alone;
  }
};

/// What the pipeline needs from the owner of the emulated device.
struct LaunchInputs {
  const Options& options;
  std::span<const Suppression> suppressions;
  /// Takes a snapshot of the launch's arguments and memory, for one build of the kernel. It may be
  /// called for several builds. The launch runs on the last snapshot.
  std::function<Setup(const Build&, const Kernel&)> snapshot;
  emu::SlotHistory slot_history;
  emu::StackPools& stacks;
  /// Called only if Options::gpu asks for a live GPU.
  std::function<device::LiveGpu&()> live_gpu;
  /// If not null, a launch that the memo holds is not run again.
  const LaunchMemo* memo = nullptr;
};

struct Recording {
  Job job;
  device::GpuOutcome outcome;
};

/// The data for a launch's recordings, and for the files in Options::save_dir.
struct LaunchFiles {
  /// What the emulator left in memory. Empty if the emulator has no result.
  Memory emulated;
  /// Absent if no GPU ran the launch.
  std::optional<device::GpuOutcome> gpu;
  /// The GPU's runs of other builds of the kernel.
  std::vector<Recording> variant_runs;
};

struct LaunchResult {
  ReportData report;
  /// The findings that a suppression allowed.
  std::vector<Diagnostic> suppressed;
  /// CUDA's code for how the launch ended on the GPU, such as 0 or 700. Absent if no GPU ran it.
  std::optional<int> gpu_error;
  /// False if the launch was given up before either side was asked to run it.
  bool was_run = false;
  /// Whether either side ran the launch to its end.
  bool has_result = false;
  bool was_checked = true;
  /// Whether the same job would give the same result again, so that a LaunchMemo may keep it.
  bool is_repeatable = false;
  /// The job of the last snapshot.
  Job job;
  /// The job's regions after the launch. Empty if the launch leaves memory as it was.
  emu::MemoryResult memory;
  std::vector<emu::ChangedVariable> changed_variables;
  /// Null if the launch leaves the heap as it was.
  std::shared_ptr<const KernelHeap> heap;
  /// The launch left addresses of the PTX executor in memory.
  bool stored_addresses = false;
  /// It left pointers to buffers there. Set only for a launch that a budget had checked.
  bool stored_pointers = false;
  /// By the index of a region that the grid was too small for.
  std::map<std::size_t, fact::GridTooSmall> short_grids;
  Target target;
  /// The kernel polled global memory.
  bool has_polled = false;
  /// Whether the emulator can run it again to find the bytes that it touches. Those are then kept
  /// in `footprint`, which the copies of one result share.
  bool has_footprint = false;
  std::shared_ptr<std::optional<emu::Footprint>> footprint;
  /// The mildest way in which the launch may have made a change to memory.
  emu::Use least_use_of_changes{};
  /// What the kernel printed.
  std::string printed;
  /// Absent unless the options ask for a recording or for saved files.
  std::optional<LaunchFiles> files;
  std::uint64_t checked_blocks = 0;
  /// The time spent only on giving the program the result of blocks that were not checked.
  double unchecked_seconds = 0;
  /// If not 0, the footprint is to come from a sample of this many blocks.
  std::uint64_t traced_blocks = 0;
  /// Present if the GPU ran the launch alone, and so has kept the staying buffers.
  std::optional<device::Residence> residence;
};

/// The warning that an unchecked launch went wrong on the GPU, where nothing can tell why.
Diagnostic lost_on_gpu(Fact what);

/// Only one launch may be checked at a time in a process.
LaunchResult check_launch(const LaunchRequest& request, const LaunchInputs& inputs);

/// The folder that holds the recordings of an image's launches.
std::string recordings_folder(const Options& options, const Image& image);

/// A report that has no launch yet.
ReportData blank_report(const Options& options);

/// Writes `result.files` and clears it. The result's findings then say where the files are, or why
/// they could not be written.
void save_files(LaunchResult& result, const Options& options);

/// The results of the last few launches. The result of a launch depends only on its job, so a
/// launch that a timing loop repeats on the same memory need not run again.
class LaunchMemo {
 public:
  /// Null if no kept launch has the same job.
  [[nodiscard]] const LaunchResult* find(const Job& job, bool is_checked) const;
  void keep(LaunchResult launch);

 private:
  [[nodiscard]] std::size_t bytes_held_alone() const;

  std::deque<LaunchResult> launches_;
};

}  // namespace warpdiff::detail::harness
