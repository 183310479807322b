#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/findings/facts/outputs.hpp"
#include "device/instrument/write_trace.hpp"
#include "emu/observers.hpp"
#include "harness/compare/order_spread.hpp"
#include "harness/compare/unexplained.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/stages.hpp"

// harness/explain is the stage of the pipeline that finds out which differences and warnings are
// bugs, and what causes them. Its entry point is explain(), in explain.cpp.
//
// It works by experiments: further runs of the launch, on either side, with one thing changed. Each
// experiment is run at most once, and only when a question needs it.

namespace warpdiff::detail::harness {

/// The explanation's findings so far, after merging and suppression.
Findings findings_so_far(const Runs& runs, const Explanation& explanation);

/// Checks what the emulator left in memory against the GPU's results or the second opinion, the
/// host references and the kernel's host branches, and for unwritten elements. The emulation must
/// have finished.
void explain_outputs(const Runs& runs, const Comparison& comparison, Explanation& explanation);

/// Finds out whether a region, which had no values, is left partly unwritten because the grid is
/// one block short. The proof is that one more would write all the rest.
std::optional<fact::GridTooSmall> find_missing_blocks(const Runs& runs, std::size_t index);

/// Finds an atomic store that nothing orders against other blocks' atomic updates, and whose order
/// changes the word's last value.
std::optional<Diagnostic> find_unordered_reset(const Runs& runs);

/// A copy of the job whose input floats are moved by up to 1 ULP. Some seeds leave the inputs as
/// they are.
Job with_disturbed_inputs(const Job& original, std::uint64_t seed);

/// The Variation that reruns a job with random rounding. The job must outlive the Variation.
emu::Variation random_rounding(const Job& job, std::uint64_t seed);

/// The schedule for a numbered rerun. Trials 0 and 1 run the threads forward and in reverse, and
/// later trials shuffle them.
Schedule schedule_of_trial(std::size_t trial);

/// Finds out which differences rounding can explain. It reruns the emulator with random rounding or
/// with errors in the maths functions, and it runs other builds of the kernel on the GPU.
class RoundingExperiments {
 public:
  /// Each run of another build on a live GPU is appended to `variant_runs`.
  RoundingExperiments(const Runs& runs, bool gpu_equals_ptx, std::vector<Recording>& variant_runs)
      : runs_(runs), gpu_equals_ptx_(gpu_equals_ptx), variant_runs_(variant_runs) {}

  [[nodiscard]] const Runs& runs() const { return runs_; }

  /// The differences that are larger than random rounding can make them.
  UnexplainedDifferences beyond_rounding(std::size_t region, UnexplainedDifferences differences);

  /// The differences that no injected error in the maths functions reproduces.
  UnexplainedDifferences beyond_math_errors(std::size_t region, UnexplainedDifferences differences);

  /// The differences that remain without fused multiply-adds, and that exceed the errors of the
  /// maths functions. Empty if the launch has other sources of rounding too, such as atomics.
  UnexplainedDifferences surely_not_rounding(std::size_t region,
                                             const UnexplainedDifferences& differences);

  /// The differences that nothing moves as far: no change to how the PTX rounds, no random rounding
  /// and no error in a maths function. Reruns that take another path count too.
  UnexplainedDifferences unmoved_by_rounding(std::size_t region,
                                             UnexplainedDifferences differences);

  /// The result of the PTX with a change. Null if nothing changes, or if the run does not complete.
  const Memory* with_change(ptx::RoundingChange change);

  /// Whether the GPU's result is the PTX run's, and that becomes the source's when its fused
  /// multiply-adds are split. No other build needs to run on the GPU then.
  bool ptx_shows_contraction();

  /// The GPU's result for another build of the kernel.
  const device::GpuAnswer& run_variant(const Variant& variant);

 private:
  void run_baseline();
  void rerun_with_random_rounding();
  const emu::Emulation& with_math_error(std::size_t trial);

  const Runs& runs_;
  bool gpu_equals_ptx_;
  std::vector<Recording>& variant_runs_;
  /// The Trial::footprint of the baseline, which is a rerun with ordinary rounding. The first run
  /// cannot serve as the baseline, since its atomics may have run in another order.
  std::optional<std::uint64_t> baseline_footprint_;
  /// The bound of each region. Empty until the baseline has run.
  std::vector<RoundingBound> bounds_;
  std::size_t reruns_ = 0;
  /// The reruns that took the same path as the baseline. Only these add to the bounds.
  std::size_t usable_reruns_ = 0;
  std::vector<emu::Emulation> math_error_runs_;
  std::map<ptx::RoundingChange, std::optional<emu::Emulation>> changed_runs_;
  std::map<const Variant*, device::GpuAnswer> answers_;
};

/// Finds out whether the order of atomics explains a difference, by rerunning the emulator's
/// threads in other orders. In each method, `other` is another result for the region.
class OrderExperiments {
 public:
  explicit OrderExperiments(RoundingExperiments& rounding)
      : runs_(rounding.runs()), rounding_(rounding) {}

  /// Gives Cause::clock or Cause::atomic_order if, for that reason, `other` is as valid a result as
  /// the emulator's.
  std::optional<Cause> harmless_cause(std::size_t region, const Contents& other);

  /// Whether the region has the standard rule, and random rounding accounts for all of `other`'s
  /// differences.
  bool rounding_explains(std::size_t region, const Contents& other);

  /// Whether the emulator's own result for the region depends on the order of atomics.
  bool order_matters(std::size_t region);

  /// Whether the result depends on the order of threads for any reason, such as volatile accesses.
  bool varies_with_order(std::size_t region);

 private:
  struct Reordered {
    emu::Emulation run;
    emu::WriteFootprintObserver writes;
  };

  bool order_explains(std::size_t region, const Contents& other);
  bool spread_explains(std::size_t region, const Contents& other, std::size_t orders);
  /// The region's results in the first `orders` orders, without the runs that ended differently
  /// from the first run.
  std::vector<Contents> reordered_results(std::size_t region, std::size_t orders);

  const Runs& runs_;
  RoundingExperiments& rounding_;
  std::vector<Reordered> reordered_;
};

/// The differences between a result and the emulator's that deserve a finding. Under the standard
/// rule, that leaves out the differences that are both small and within the reach of rounding.
UnexplainedDifferences notable_differences(RoundingExperiments& experiments, std::size_t region,
                                           const Contents& result);

struct Diagnosis {
  Cause cause = Cause::unknown;
  Severity severity = Severity::error;
  /// The differences to report. If some have no explanation, only those.
  Mismatch mismatch;
  std::vector<Fact> details;
};

/// Finds out why the GPU's result differs. A cause is named only if undoing that one thing ends the
/// difference. `differences` must come from notable_differences(), and must not be empty.
Diagnosis diagnose(RoundingExperiments& experiments, std::size_t region,
                   const UnexplainedDifferences& differences);

/// Compiles a variant of a build's GPU code with this machine's nvcc. That takes seconds, so the
/// result is cached for the process. Throws Error, whose message is a phrase for a finding.
const Build& rebuild(const Image& image, const Build& build, const Variant& variant,
                     int gpu_architecture);

/// Renames the file-private kernels and variables in `ptx` to their names in `original`. nvcc makes
/// those names from the source's path, and sometimes from its own process id.
std::string with_private_names_of(std::string_view original, std::string ptx);

/// Finds out, with no GPU, whether rounding accounts for differences of which one side is a run
/// from PTX. If it does, the severity is a note. Otherwise the cause is Cause::unknown.
Diagnosis diagnose_on_cpu(RoundingExperiments& experiments, std::size_t region,
                          const UnexplainedDifferences& differences);

/// The finding for a mismatch between the emulator's result `own` and another result.
Diagnostic mismatch_finding(const Runs& runs, std::size_t region, const Diagnosis& diagnosis,
                            const Contents& own, const Contents& other,
                            bool is_second_opinion = false);

/// Runs the launch from PTX with every check.
emu::CheckedEmulation check_from_ptx(const Plan& plan);

/// The findings for what differs between the run from source and its second opinion.
std::vector<Diagnostic> judge_second_opinion(RoundingExperiments& rounding, OrderExperiments& order,
                                             const Findings& known);

// The functions below log who wrote what on both sides, and compare the logs. A live GPU is run
// again to get its log, and what the log shows is added to `conclusions`, so that it can be
// recorded. A recording holds only those conclusions, and no log.

/// Reruns the emulator, and logs the writes that pass the filter.
device::WriteTrace log_emulated_writes(const Runs& runs, const device::WriteFilter& filter,
                                       emu::Variation variation = {});

/// The emulator's write at a divergence, if the emulator made one.
std::optional<Access> emulated_write_at(const Runs& runs, const device::DivergentWrite& divergence);

/// Adds to a mismatch who wrote a byte on the GPU, which writes only one side made, and the first
/// write at which the two sides diverge.
void describe_writes(const Runs& runs, device::InstrumentedResult& conclusions,
                     const device::WatchedByte& byte, Diagnostic& mismatch);

/// The elements of a region that several GPU threads wrote with nothing to order them.
std::optional<fact::UnorderedGpuWrites> write_conflict_in(const Runs& runs,
                                                          device::InstrumentedResult& conclusions,
                                                          std::size_t region);

/// Reports the first float of a region to which the GPU's atomics add other terms than the
/// emulator's do, in any order and under any rounding.
std::optional<Diagnostic> wrong_sum_in(const Runs& runs, device::InstrumentedResult& conclusions,
                                       std::size_t region);

}  // namespace warpdiff::detail::harness
