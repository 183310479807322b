#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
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

/// Finds out which differences rounding can explain. It reruns the launch on the CPU with the
/// roundings that nvcc and a GPU are free to choose, and sees how far each scalar moves.
class RoundingExperiments {
 public:
  RoundingExperiments(const Runs& runs, bool gpu_equals_ptx)
      : runs_(runs), gpu_equals_ptx_(gpu_equals_ptx) {}

  [[nodiscard]] const Runs& runs() const { return runs_; }

  /// The differences from nvcc's code, in the PTX run or on the GPU, that no rerun accounts for.
  UnexplainedDifferences beyond_rounding(std::size_t region, UnexplainedDifferences differences);
  /// Those that flushing subnormals to zero does not account for either. That is never ordinary.
  UnexplainedDifferences beyond_flushing(std::size_t region, UnexplainedDifferences differences);
  /// As beyond_rounding(), for a result that may round in any way, such as a host reference or
  /// another order of atomics. It drops no integer.
  UnexplainedDifferences beyond_any_rounding(std::size_t region,
                                             const UnexplainedDifferences& differences);
  /// The differences that remain when one cause is undone: Cause::fma_contraction,
  /// Cause::flush_to_zero or Cause::math_library.
  UnexplainedDifferences not_ended_by(Cause cause, std::size_t region,
                                      UnexplainedDifferences differences);

 private:
  /// What a rerun changes. Rerun::usual changes nothing, and is what the others are measured from.
  enum class Rerun { usual, ptx_change, split_fma_calls, math_errors, inputs, inputs_and_rounding };

  /// The result of a numbered rerun, or null if it changes nothing or does not complete.
  const Memory* rerun(const emu::Emulator& emulator, Rerun what, std::size_t trial = 0);
  const Memory* with_change(ptx::RoundingChange change);
  void drop_moved(const emu::Emulator& emulator, Rerun what, std::size_t trial, std::size_t region,
                  UnexplainedDifferences& differences);

  const Runs& runs_;
  bool gpu_equals_ptx_;
  std::map<std::tuple<const emu::Emulator*, Rerun, std::size_t>, std::optional<Memory>> results_;
};

/// Runs other builds of the kernel on the GPU, each at most once.
class OtherBuilds {
 public:
  /// Each run on a live GPU is appended to `recordings`.
  OtherBuilds(const Runs& runs, std::vector<Recording>& recordings)
      : runs_(runs), recordings_(recordings) {}

  const device::GpuAnswer& run(const Variant& variant);

 private:
  const Runs& runs_;
  std::vector<Recording>& recordings_;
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

  /// Whether another order of threads may give `other`, which comes from another build of the
  /// source. An order that moves a sum only in its last digits does not count.
  bool may_explain(std::size_t region, const Contents& other);

  /// Whether the region has the standard rule, and rounding accounts for all of `other`'s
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

/// Finds out why the GPU's result differs, and whether that does harm. `differences` must come from
/// notable_differences(), and must not be empty.
Diagnosis diagnose(RoundingExperiments& experiments, OtherBuilds& builds, std::size_t region,
                   const UnexplainedDifferences& differences);

/// Compiles a variant of a build's GPU code with this machine's nvcc. That takes seconds, so the
/// result is cached for the process. Throws Error, whose message is a phrase for a finding.
const Build& rebuild(const Image& image, const Build& build, const Variant& variant,
                     int gpu_architecture);

/// Renames the file-private kernels and variables in `ptx` to their names in `original`. nvcc makes
/// those names from the source's path, and sometimes from its own process id.
std::string with_private_names_of(std::string_view original, std::string ptx);

/// Finds out, by reruns on the CPU, whether rounding accounts for the differences. If it does, the
/// severity is a note. Otherwise the cause is Cause::unknown.
Diagnosis diagnose_on_cpu(RoundingExperiments& experiments, std::size_t region,
                          const UnexplainedDifferences& differences);

/// The finding for a mismatch between the emulator's result `own` and another result.
Diagnostic mismatch_finding(const Runs& runs, std::size_t region, const Diagnosis& diagnosis,
                            const Contents& own, const Contents& other,
                            bool is_second_opinion = false);

/// Whether the launch has no single right result, or has a finding that accounts for any result.
bool may_give_any_result(const Runs& runs, const Findings& known);
/// Whether the kernel may store a value that is computed from the address of a local, a variable or
/// a function. Each build has its own such addresses.
bool may_store_addresses(const Job& job);

/// The checked build fills each local variable that has no initialiser with this byte.
inline constexpr std::uint8_t unset_local_byte = 0xfe;

/// Finds a result that changes with the value of a local variable that was never set.
std::optional<Diagnostic> find_unset_local(OrderExperiments& order, const Runs& runs,
                                           const Comparison& comparison);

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
