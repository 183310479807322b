#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/facts/gpu.hpp"
#include "core/model/targets.hpp"
#include "device/gpu.hpp"
#include "emu/emulator.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/pipeline/pipeline.hpp"

// The values that pass between the stages of the pipeline. pipeline.cpp calls the stages in order.
// A stage only appends to the list of findings. policy.hpp turns those raw findings into the ones
// that the report shows.

namespace warpdiff::detail::harness {

struct Findings;

/// Which GPU, build and memory a launch will run with.
struct Plan {
  const LaunchRequest& request;
  const LaunchInputs& inputs;
  const Options& options = inputs.options;
  std::string kernel_name = "(unknown)";
  Setup setup;
  std::vector<Suppression> suppressions{inputs.suppressions.begin(), inputs.suppressions.end()};
  /// The GPU whose limits the emulator models.
  Target target = default_target();
  /// The executor to try first: `source` or `ptx`.
  ExecutorKind executor = ExecutorKind::source;
  /// Findings that keep the launch from running at all.
  std::vector<Diagnostic> obstacles;
  /// Points to the live GPU or to `recordings`. If it is null, `no_gpu` says why.
  device::Gpu* gpu = nullptr;
  std::optional<fact::NoGpu> no_gpu;
  std::unique_ptr<device::Gpu> recordings;
  /// The recorded outcome, if `gpu` points to `recordings`.
  std::optional<device::GpuOutcome> recorded;

  [[nodiscard]] bool has_live_gpu() const { return gpu != nullptr && gpu->is_live(); }
};

/// An unchecked run from PTX of a launch that the source executor checked. Every thread returned.
struct SecondOpinion {
  std::unique_ptr<emu::Emulator> emulator;
  emu::Emulation emulation;
};

/// The first run of each side. Later stages read these and never change them.
struct Runs {
  const Plan& plan;
  const Job& job = plan.setup.job;
  /// Null if the launch could not be emulated. Experiments use it for further runs.
  std::unique_ptr<emu::Emulator> emulator;
  emu::Emulation emulation;
  std::optional<SecondOpinion> second_opinion;
  /// The GPU's outcome. If it is absent, `no_gpu` says why.
  std::optional<device::GpuOutcome> gpu;
  std::optional<fact::NoGpu> no_gpu;
  std::string gpu_printed;
  std::vector<Diagnostic> findings;
  /// If a budget allowed only a sample and there is no GPU's result to keep: an unchecked run of
  /// all blocks, and its time.
  std::optional<emu::Emulation> whole;
  double unchecked_seconds = 0;

  [[nodiscard]] bool ran_on_gpu_alone() const { return gpu && !plan.request.is_checked; }
  [[nodiscard]] bool checked_ptx() const { return emulator && emulator->runs_ptx(); }
  /// The run from PTX, whether it was the checked one or the second opinion. Null if there is none.
  [[nodiscard]] const emu::Emulation* from_ptx() const {
    if (second_opinion) {
      return &second_opinion->emulation;
    }
    return checked_ptx() ? &emulation : nullptr;
  }
  /// What the emulator left in a region.
  [[nodiscard]] const Contents& emulated(std::size_t region) const {
    return emulation.memory.bytes[region];
  }
  [[nodiscard]] const Layout& element(std::size_t region) const {
    return job.regions[region].element;
  }
  [[nodiscard]] const Rule& rule(std::size_t region) const { return plan.setup.uses[region].rule; }
  /// Compares two results for a region under the region's rule.
  [[nodiscard]] std::optional<Mismatch> compare(std::size_t region, const Contents& left,
                                                const Contents& right) const {
    return compare_contents(left, right, element(region), rule(region));
  }
  /// Whether a rerun finished, and had a fault if and only if the first run had one.
  [[nodiscard]] bool ended_alike(const emu::Emulation& rerun) const {
    return rerun.finished && rerun.behaviour.faulted == emulation.behaviour.faulted;
  }
  [[nodiscard]] fact::WhichGpu which_gpu() const {
    return {gpu ? gpu->gpu.target.name : "", plan.has_live_gpu()};
  }
};

struct Comparison {
  /// The findings of the runs, followed by those about how the launch ended on the GPU.
  std::vector<Diagnostic> findings;
  /// The GPU's distinct results, reduced to the sampled blocks if the emulator ran only a sample.
  /// Absent if there is nothing to compare.
  std::optional<std::vector<Memory>> gpu_results;
  /// The regions in which one of those results has other bytes than the emulator's.
  std::vector<std::size_t> differing_regions;
  /// Every result of the GPU has the same bits as the run from PTX.
  bool gpu_equals_ptx = false;
};

struct Explanation {
  /// The findings of the comparison, followed by those of the experiments.
  std::vector<Diagnostic> findings;
  /// The GPU outcome's instrumented result, with what the experiments added.
  device::InstrumentedResult instrumented;
  /// The GPU's runs of other builds of the kernel.
  std::vector<Recording> variant_runs;
  /// By the index of a region that the grid was too small for.
  std::map<std::size_t, fact::GridTooSmall> short_grids;
};

/// Chooses the GPU, the build, the target and the executor, and takes the snapshot of memory.
Plan make_plan(const LaunchRequest& request, const LaunchInputs& inputs);

struct ExecutorRun {
  std::unique_ptr<emu::Emulator> emulator;
  emu::CheckedEmulation result;
};

struct RunChoice {
  ExecutorKind executor = ExecutorKind::ptx;
  bool is_checked = true;
  /// These two replace the options' values.
  std::optional<double> timeout;
  std::optional<std::uint64_t> sampled_blocks;
  bool is_second_opinion = false;
};

/// Makes the first run of the plan's job on a new emulator.
ExecutorRun run_on(const Plan& plan, const RunChoice& choice);

bool has_error(const std::vector<Diagnostic>& findings);

/// The least that a budget samples. It is enough for the corners, edges and faces of a grid.
inline constexpr std::uint64_t first_sample = 32;

/// Checks from PTX as many blocks as fit in the seconds. Nothing if there is time for the usual
/// runs, or if the blocks cannot run apart.
std::optional<ExecutorRun> check_what_fits(const Plan& plan, double seconds);

/// Runs the launch from PTX with every check.
emu::CheckedEmulation check_from_ptx(const Plan& plan);

/// An expression of the kernel whose side effects g++ and nvcc may order differently, if the run
/// from source has an error or a result that another order could account for.
std::optional<Diagnostic> suspect_evaluation_order(const Runs& runs);

/// Runs the emulator and the GPU at the same time. Neither side depends on what the other finds.
Runs run_both_sides(const Plan& plan);

/// Whether two results of the launch are identical, but for padding, the payloads of NaNs and the
/// buffers that the test ignores.
bool has_same_bits(const Runs& runs, const Memory& left, const Memory& right);

/// Compares how the two runs ended, and finds the regions that differ. It runs nothing.
Comparison compare_runs(const Runs& runs);

/// Makes further runs on either side, to find out which differences and warnings are bugs, and why.
/// It is defined in harness/explain.
Explanation explain(const Runs& runs, const Comparison& comparison);

/// Gathers what the caller of check_launch needs.
LaunchResult make_result(const Runs& runs, const Comparison& comparison, Explanation explanation,
                         Findings findings);

}  // namespace warpdiff::detail::harness
