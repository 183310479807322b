#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"
#include "harness/explain/write_diff.hpp"

namespace warpdiff::detail::harness {
namespace {

using Other = fact::OutputMismatch::Other;
using What = fact::MismatchDetail::What;

/// The host branches run without hooks, so all memory must be filled in before they start.
constexpr std::size_t most_host_branch_bytes = std::size_t{1} << 30;

/// What a buffer's host reference says that the launch should leave in the buffer.
struct Expected {
  Contents bytes;
  /// The first number that is too large for the buffer's type. `bytes` has the largest finite value
  /// there.
  std::optional<fact::ReferenceOverflow> overflow;
};

/// Replaces an infinity that came from rounding the finite `number` with the largest finite value,
/// so that it cannot match an overflow in the kernel. Returns whether it did.
bool keep_finite(std::span<std::uint8_t> bytes, const Field& field, double number) {
  const ScalarValue value(field, 0, bytes);
  if (!std::isfinite(number) || std::isfinite(value.number())) {
    return false;
  }
  const ScalarBits largest = value.bits() - 1;
  std::memcpy(bytes.data(), &largest, field.size);
  return true;
}

/// Calls a region's host reference, if it has one and the launch may have written the region.
/// Throws Error unless the reference gives one value for each element.
std::optional<Expected> call_reference(const Runs& runs, std::size_t region) {
  const RegionUse& use = runs.plan.setup.uses[region];
  const Region& buffer = runs.job.regions[region];
  const Contents& result = runs.emulated(region);
  if (use.reference == nullptr || (!use.passed_for_writing && result == buffer.bytes)) {
    return std::nullopt;
  }
  const Layout& element = buffer.element;
  const std::size_t count = result.size() / element.size;
  ReferenceValues values = (*use.reference)();
  if (values.bytes.size() != result.size()) {
    throw Error(fmt::format("warpdiff: the reference gave {} values for `{}`, whose size is {}",
                            values.bytes.size() / element.size, buffer.name, count));
  }
  const bool has_numbers = !values.numbers.empty() && element.fields.size() == 1 &&
                           is_float(element.fields.front().scalar);
  Expected expected{Contents(result.size(), result.fill())};
  Bytes flags(element.size);
  for (std::size_t index = 0; index < count; ++index) {
    const std::span own = std::span(values.bytes).subspan(index * element.size, element.size);
    runs.emulation.memory.defined[region].read(index * element.size, flags);
    if (use.partial && std::ranges::count(flags, 1) == 0) {
      result.read(index * element.size, own);
    } else if (has_numbers && keep_finite(own, element.fields.front(), values.numbers[index]) &&
               !expected.overflow) {
      expected.overflow = {{buffer.name, index}, values.numbers[index]};
    }
  }
  expected.bytes.write(0, values.bytes);
  return expected;
}

std::optional<fact::NoHostBranchResult> reason_to_skip_host_branches(const Runs& runs) {
  using Why = fact::NoHostBranchResult::Why;
  std::size_t bytes = 0;
  for (const Region& region : runs.job.regions) {
    bytes += region.bytes.size();
    if (region.variable != nullptr &&
        region.bytes != emu::initial_bytes(*runs.job.build, *region.variable)) {
      return {{Why::variable_changed, region.name}};
    }
  }
  if (bytes > most_host_branch_bytes) {
    return {{Why::too_much_memory}};
  }
  if (runs.emulation.behaviour.polled || runs.emulation.behaviour.read_clock) {
    return {{Why::may_wait}};
  }
  return std::nullopt;
}

/// Compares the emulator's result with the other results of the same launch, and appends findings.
class OutputCheck {
 public:
  OutputCheck(const Runs& runs, const Findings& known, Explanation& explanation)
      : runs_(runs),
        known_(known),
        explanation_(explanation),
        rounding_(runs),
        order_(rounding_),
        has_suppressed_(!known.suppressed.empty()) {}

  void against_gpu(const device::GpuOutcome& gpu, const std::vector<Memory>& results,
                   const std::vector<std::size_t>& differing_regions) {
    WriteDiff writes(runs_, gpu);
    for (const std::size_t region : differing_regions) {
      if (!races_are_allowed_in(region)) {
        check_region(region, {gpu, results, writes});
      }
    }
    if (const Diagnostic* race = known_.primary();
        race != nullptr && race->kind == Kind::data_race && !race->accesses.empty()) {
      const std::vector<Region>& regions = runs_.job.regions;
      const auto region = std::ranges::find(regions, race->accesses.front().memory, &Region::name);
      if (const auto conflict = region != regions.end()
                                    ? writes.conflict_in(region - regions.begin())
                                    : std::nullopt) {
        add({.severity = Severity::note, .fact = *conflict});
      }
    }
    note_changes_by_instrumentation(gpu);
    explanation_.instrumented = writes.result();
    explanation_.variant_runs = rounding_.variant_runs();
  }

  /// Skips the buffers whose reference has already been consulted about a mismatch with the GPU.
  void against_references() {
    for (std::size_t region = 0; region < runs_.job.regions.size(); ++region) {
      const auto expected =
          consulted_.contains(region) ? std::nullopt : call_reference(runs_, region);
      const auto mismatch = expected ? compare_with_reference(*expected, region) : std::nullopt;
      if (!mismatch) {
        continue;
      }
      Diagnostic finding = mismatch_finding(region, *mismatch, runs_.emulated(region),
                                            expected->bytes, Other::reference);
      finding.cause = Cause::reference;
      if (expected->overflow) {
        finding.details.emplace_back(*expected->overflow);
      }
      name_writers(finding, region, *mismatch);
      add(std::move(finding));
    }
  }

  /// Runs the host program's copy of the kernel, in which __CUDA_ARCH__ is not defined.
  void against_host_branches() {
    using Why = fact::NoHostBranchResult::Why;
    using End = emu::HostBranchRun::End;
    if (const auto reason = reason_to_skip_host_branches(runs_)) {
      add({Kind::unsupported, Severity::note, Cause::host_branch, *reason});
      return;
    }
    const emu::HostBranchRun host =
        runs_.emulator->run_host_branches(runs_.plan.request.call.kernel);
    if (host.end == End::crashed) {
      add({Kind::output_mismatch, Severity::error, Cause::host_branch,
           fact::NoHostBranchResult{Why::crashed}});
    } else if (host.end == End::timed_out) {
      add({Kind::timeout, Severity::warning, Cause::host_branch,
           fact::NoHostBranchResult{Why::timed_out}});
    } else if (host.end == End::completed || host.end == End::completed_without_sync) {
      compare_host_branches(host);
    }
  }

  /// Warns of each buffer that had no values before the launch, and that the launch left partly
  /// unwritten.
  void check_unwritten() {
    for (std::size_t index = 0; index < runs_.job.regions.size(); ++index) {
      const Region& region = runs_.job.regions[index];
      const RegionUse& use = runs_.plan.setup.uses[index];
      const Contents nothing(region.bytes.size(), 0);
      const Contents& defined = runs_.emulation.memory.defined[index];
      if (region.variable != nullptr || use.partial || region.defined != nothing ||
          use.rule.method == Rule::Method::ignored ||
          (defined == nothing && !use.passed_for_writing)) {
        continue;
      }
      const Unwritten unwritten = find_unwritten(defined, region.element, region.shape);
      if (unwritten.count != 0) {
        Diagnostic finding{.kind = Kind::unwritten_output,
                           .severity = Severity::warning,
                           .fact = fact::UnwrittenOutput{region.name, unwritten.count,
                                                         region.bytes.size() / region.element.size,
                                                         unwritten.ranges, unwritten.more_ranges},
                           .count = unwritten.count,
                           .memory = region.name};
        add_pictures(finding, {.maps = {{region.name, Mark::unwritten, unwritten.map}}});
        add(std::move(finding));
      }
    }
  }

 private:
  struct GpuSide {
    const device::GpuOutcome& outcome;
    const std::vector<Memory>& results;
    WriteDiff& writes;
  };

  void add(Diagnostic finding) {
    has_suppressed_ |= is_suppressed(finding, runs_.plan.inputs.suppressions);
    explanation_.findings.push_back(std::move(finding));
  }

  [[nodiscard]] bool races_are_allowed_in(std::size_t region) const {
    return known_.has_suppressed_error(Kind::data_race, runs_.job.regions[region].name);
  }

  [[nodiscard]] std::optional<Mismatch> compare(std::size_t region, const Contents& left,
                                                const Contents& right) const {
    return compare_contents(left, right, runs_.element(region), runs_.rule(region));
  }

  [[nodiscard]] fact::ValuePair values_of(std::size_t region, const Difference& difference) const {
    return {{runs_.job.regions[region].name, difference.element, difference.member},
            difference.left,
            difference.right};
  }

  [[nodiscard]] Diagnostic mismatch_finding(std::size_t region, const Mismatch& mismatch,
                                            const Contents& left, const Contents& right,
                                            Other other) const {
    const Region& memory = runs_.job.regions[region];
    fact::OutputMismatch fact{other, other == Other::gpu ? runs_.which_gpu() : fact::WhichGpu{},
                              mismatch.count, mismatch.total, values_of(region, mismatch.first)};
    if (mismatch.worst.offset != mismatch.first.offset) {
      fact.worst = values_of(region, mismatch.worst);
    }
    Diagnostic finding{.kind = Kind::output_mismatch,
                       .fact = std::move(fact),
                       .count = mismatch.count,
                       .memory = memory.name};
    add_pictures(finding,
                 {.maps = {map_of_mismatch(memory, runs_.rule(region), mismatch, left, right)}});
    return finding;
  }

  /// Adds the emulator's last writers of the first and the worst differing element.
  void name_writers(Diagnostic& finding, std::size_t region, const Mismatch& mismatch) const {
    if (!emu::has_hooks(*runs_.job.build)) {
      return;
    }
    std::vector<emu::RegionByte> bytes{{region, mismatch.first.offset}};
    if (mismatch.worst.element != mismatch.first.element) {
      bytes.push_back({region, mismatch.worst.offset});
    }
    const std::vector<std::optional<Access>> writers = runs_.emulator->find_writers(bytes);
    for (const std::optional<Access>& writer : writers) {
      if (writer) {
        finding.accesses.push_back(*writer);
      }
    }
    if (!writers.front()) {
      finding.details.emplace_back(
          fact::MismatchDetail{What::no_emulated_writer, values_of(region, mismatch.first).scalar});
    }
    add_pictures(finding,
                 {.involved = runs_.emulator->find_writing_threads(region, mismatch.elements)});
  }

  [[nodiscard]] std::optional<Mismatch> disagreement_among(const std::vector<Memory>& results,
                                                           std::size_t region) const {
    for (const Memory& result : results) {
      if (auto change = compare(region, results.front()[region], result[region])) {
        return change;
      }
    }
    return std::nullopt;
  }

  /// Adds at most one finding: the first error in any GPU result, else a wrong sum, else the first
  /// note.
  void check_region(std::size_t region, const GpuSide& gpu) {
    // If a known bug can explain any difference, no experiment is needed.
    const bool is_explained = known_.primary() != nullptr;
    std::optional<Diagnostic> note;
    for (const Memory& result : gpu.results) {
      std::optional<Diagnostic> finding = is_explained
                                              ? plain_mismatch(region, result[region])
                                              : diagnosed_mismatch(region, result[region], gpu);
      if (finding && finding->severity == Severity::error) {
        if (const std::optional<Mismatch> change = disagreement_among(gpu.results, region)) {
          finding->consequences.push_back(
              {Kind::gpu_nondeterminism, fact::GpuRunsDisagree{gpu.outcome.completed_runs,
                                                               values_of(region, change->first)}});
        }
        add(*std::move(finding));
        return;
      }
      if (!note) {
        note = std::move(finding);
      }
    }
    if (auto wrong = !is_explained && can_check_sums(region) ? gpu.writes.wrong_sum_in(region)
                                                             : std::nullopt) {
      add(*std::move(wrong));
    } else if (note) {
      add(*std::move(note));
    }
  }

  [[nodiscard]] bool can_check_sums(std::size_t region) const {
    // No rerun of the emulator shows what fast math does to a term.
    const bool has_fast_math = std::ranges::count(runs_.job.build->recipe.variants,
                                                  Cause::fast_math, &Variant::cause) != 0;
    const emu::Behaviour& behaviour = runs_.emulation.behaviour;
    return behaviour.used_atomics && !behaviour.read_clock && !has_fast_math && !has_suppressed_ &&
           is_standard(runs_.rule(region)) && has_floats(runs_.element(region));
  }

  [[nodiscard]] std::optional<Diagnostic> plain_mismatch(std::size_t region,
                                                         const Contents& result) const {
    if (const auto mismatch = compare(region, runs_.emulated(region), result)) {
      return mismatch_finding(region, *mismatch, runs_.emulated(region), result, Other::gpu);
    }
    return std::nullopt;
  }

  std::optional<Diagnostic> diagnosed_mismatch(std::size_t region, const Contents& result,
                                               const GpuSide& gpu) {
    const bool has_standard_rule = is_standard(runs_.rule(region));
    const UnexplainedDifferences differences = notable_differences(rounding_, region, result);
    if (has_standard_rule && differences.empty()) {
      return std::nullopt;
    }
    const std::optional<Mismatch> by_rule = compare(region, runs_.emulated(region), result);
    const std::optional<Mismatch> notable = has_standard_rule ? differences.mismatch() : by_rule;
    if (!notable) {
      return std::nullopt;
    }
    Diagnosis diagnosis{.mismatch = *notable};
    if (const std::optional<Cause> cause = order_.harmless_cause(region, result)) {
      if (!by_rule) {
        return std::nullopt;
      }
      const What why = cause == Cause::clock ? What::reads_clock : What::depends_on_atomic_order;
      diagnosis = {*cause, Severity::note, *by_rule, {fact::MismatchDetail{why}}};
    } else if (!differences.empty() && !disagreement_among(gpu.results, region)) {
      // Diagnose only if the GPU's runs agree with each other. Otherwise an experiment could match
      // the emulator by chance.
      diagnosis = diagnose(rounding_, region, differences);
    }
    const Mismatch& shown = has_standard_rule ? diagnosis.mismatch : *notable;
    Diagnostic finding =
        mismatch_finding(region, shown, runs_.emulated(region), result, Other::gpu);
    finding.severity = diagnosis.severity;
    finding.cause = diagnosis.cause;
    finding.details = std::move(diagnosis.details);
    if (finding.severity == Severity::error) {
      finding.details.emplace_back(fact::MismatchHelp{finding.cause});
      name_writers(finding, region, shown);
      gpu.writes.describe({region, shown.first.offset}, finding);
      consult_reference(finding, region, result);
    }
    return finding;
  }

  /// Notes that the instrumented kernel changed a result, unless anything else could explain the
  /// change.
  void note_changes_by_instrumentation(const device::GpuOutcome& gpu) {
    if (gpu.instrumented.changed_regions.empty() || runs_.emulation.behaviour.read_clock) {
      return;
    }
    const Findings now = findings_so_far(runs_, explanation_);
    if (std::ranges::count(now.kept, Severity::error, &Diagnostic::severity) != 0 ||
        !now.suppressed.empty()) {
      return;
    }
    for (const std::size_t region : gpu.instrumented.changed_regions) {
      if (runs_.rule(region).method != Rule::Method::ignored && !order_.order_matters(region)) {
        add({.kind = Kind::unsupported,
             .severity = Severity::note,
             .fact =
                 fact::InstrumentedRunDiffers{runs_.which_gpu(), runs_.job.regions[region].name}});
        return;
      }
    }
  }

  /// A reference may round in any way, so a float must exceed both the coarse tolerance and the
  /// rounding bound.
  std::optional<Mismatch> compare_with_reference(const Expected& expected, std::size_t region) {
    const Contents& own = runs_.emulated(region);
    std::optional<Mismatch> mismatch = compare(region, own, expected.bytes);
    if (mismatch && is_standard(runs_.rule(region))) {
      const UnexplainedDifferences differences(own, expected.bytes, runs_.element(region));
      mismatch =
          rounding_.beyond_rounding(region, differences.beyond_coarse_tolerance()).mismatch();
    }
    return mismatch && !order_.harmless_cause(region, expected.bytes) ? mismatch : std::nullopt;
  }

  /// Adds to a mismatch with the GPU which side the host reference agrees with.
  void consult_reference(Diagnostic& finding, std::size_t region, const Contents& on_gpu) {
    const std::optional<Expected> expected = call_reference(runs_, region);
    if (!expected) {
      return;
    }
    consulted_.insert(region);
    const bool backs_emulator = !compare_with_reference(*expected, region);
    const bool backs_gpu = !compare(region, expected->bytes, on_gpu);
    if (backs_emulator != backs_gpu) {
      finding.details.emplace_back(fact::MismatchDetail{
          backs_gpu ? What::reference_agrees_with_gpu : What::reference_agrees_with_emulator});
    } else if (!backs_gpu) {
      finding.details.emplace_back(fact::MismatchDetail{What::reference_agrees_with_neither});
    }
  }

  void compare_host_branches(const emu::HostBranchRun& host) {
    // The host branches run their threads in rising order, so a difference is checked again against
    // an emulator run in that order.
    std::optional<emu::Trial> same_order;
    for (std::size_t region = 0; region < runs_.job.regions.size(); ++region) {
      const Contents& result = host.memory[region];
      if (runs_.job.regions[region].variable != nullptr || races_are_allowed_in(region) ||
          !compare(region, runs_.emulated(region), result)) {
        continue;
      }
      if (!same_order) {
        same_order = runs_.emulator->try_with({.schedule = Schedule::forward});
      }
      const Contents& own = same_order->run.memory.bytes[region];
      const auto mismatch = compare(region, own, result);
      if (!mismatch || order_.harmless_cause(region, result) ||
          order_.rounding_explains(region, result)) {
        continue;
      }
      Diagnostic finding = mismatch_finding(region, *mismatch, own, result, Other::host_branches);
      finding.cause = Cause::host_branch;
      if (host.end == emu::HostBranchRun::End::completed_without_sync &&
          runs_.emulation.behaviour.synchronised) {
        finding.severity = Severity::warning;
        finding.details.emplace_back(fact::MismatchDetail{What::host_branches_do_not_synchronise});
      }
      name_writers(finding, region, *mismatch);
      add(std::move(finding));
    }
  }

  const Runs& runs_;
  /// The merged findings from before this check began.
  const Findings& known_;
  Explanation& explanation_;
  RoundingExperiments rounding_;
  OrderExperiments order_;
  /// Whether any finding so far is suppressed, including this check's.
  bool has_suppressed_;
  /// The regions whose host reference has been consulted about a mismatch with the GPU.
  std::set<std::size_t> consulted_;
};

}  // namespace

void explain_outputs(const Runs& runs, const Comparison& comparison, Explanation& explanation) {
  const Findings known = findings_so_far(runs, explanation);
  const bool faulted = runs.emulation.behaviour.faulted;
  // The work that faulting threads left undone would show as a mismatch, which says nothing new.
  if (faulted && known.primary() != nullptr) {
    return;
  }
  OutputCheck check(runs, known, explanation);
  if (runs.gpu && comparison.gpu_results) {
    check.against_gpu(*runs.gpu, *comparison.gpu_results, comparison.differing_regions);
  }
  if (faulted || known.primary() != nullptr || runs.emulation.is_sample) {
    return;
  }
  check.against_references();
  if (runs.plan.options.check_host_branches && runs.job.build->host_branches_differ &&
      runs.job.kernel->is_functor) {
    check.against_host_branches();
  }
  check.check_unwritten();
}

}  // namespace warpdiff::detail::harness
