#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

using What = fact::MismatchDetail::What;

/// The most memory that a launch may have if its host branches are to run. They run without hooks,
/// so all memory must be filled in before they start.
constexpr std::size_t most_host_branch_bytes = std::size_t{1} << 30;

/// What a buffer's host reference says that the launch should leave in the buffer.
struct Expected {
  Contents bytes;
  /// Names the first number that is too large for the buffer's type, if there is one. In place of
  /// such numbers, `bytes` has the largest finite value.
  std::vector<Fact> overflow;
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
               expected.overflow.empty()) {
      expected.overflow = {fact::MismatchDetail{
          What::reference_overflows, {buffer.name, index}, values.numbers[index]}};
    }
  }
  expected.bytes.write(0, values.bytes);
  return expected;
}

std::optional<fact::NoHostBranchResult> reason_to_skip_host_branches(const Runs& runs) {
  using Why = fact::NoHostBranchResult::Why;
  if (runs.plan.setup.holds_ptx_addresses || runs.emulation.stored_addresses) {
    return {{Why::uses_addresses}};
  }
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

fact::ValuePair values_of(const Runs& runs, std::size_t region, const Difference& difference) {
  return {{runs.job.regions[region].name, difference.element, difference.member},
          difference.left,
          difference.right};
}

/// Adds the emulator's last writers of the first and the worst differing element. Of a second
/// opinion, it adds the PTX's writer of an element that the source did not write.
void name_writers(const Runs& runs, Diagnostic& finding, std::size_t region,
                  const Mismatch& mismatch, bool is_second_opinion) {
  std::vector<emu::RegionByte> bytes{{region, mismatch.first.offset}};
  if (mismatch.worst.element != mismatch.first.element) {
    bytes.push_back({region, mismatch.worst.offset});
  }
  const emu::Emulator* emulator = runs.emulator.get();
  std::vector<std::optional<Access>> writers = emulator->find_writers(bytes);
  if (!writers.front() && is_second_opinion) {
    emulator = runs.second_opinion->emulator.get();
    writers = emulator->find_writers(bytes);
  }
  for (const std::optional<Access>& writer : writers) {
    if (writer) {
      finding.accesses.push_back(*writer);
    }
  }
  if (!writers.front()) {
    finding.details.emplace_back(fact::MismatchDetail{
        What::no_emulated_writer, values_of(runs, region, mismatch.first).scalar});
  }
  add_pictures(finding, {.involved = emulator->find_writing_threads(region, mismatch.elements)});
}

/// Compares the emulator's result with the other results of the same launch, and appends findings.
class OutputCheck {
 public:
  OutputCheck(const Runs& runs, const Comparison& comparison, const Findings& known,
              Explanation& explanation)
      : runs_(runs), comparison_(comparison), known_(known), explanation_(explanation) {}

  void against_gpu(const std::vector<Memory>& results) {
    for (const std::size_t region : comparison_.differing_regions) {
      if (!races_are_suppressed_in(region)) {
        check_region(region, results);
      }
    }
    if (const Diagnostic* race = known_.primary();
        race != nullptr && race->kind == Kind::data_race && !race->accesses.empty()) {
      const std::vector<Region>& regions = runs_.job.regions;
      const auto region = std::ranges::find(regions, race->accesses.front().memory, &Region::name);
      const auto conflict =
          region != regions.end()
              ? write_conflict_in(runs_, explanation_.instrumented, region - regions.begin())
              : std::nullopt;
      if (conflict) {
        add({.severity = Severity::note, .fact = *conflict});
      }
    }
    note_changes_by_instrumentation();
  }

  /// Returns whether it added a finding.
  bool for_unset_locals() {
    const auto finding = runs_.emulation.completed() && !may_give_any_result(runs_, known_)
                             ? find_unset_local(order_, runs_, comparison_)
                             : std::nullopt;
    if (finding) {
      add(*finding);
    }
    return finding.has_value();
  }

  void against_second_opinion() {
    for (Diagnostic& finding : judge_second_opinion(rounding_, order_, known_)) {
      add(std::move(finding));
    }
  }

  /// Compares each buffer with its host reference, unless that reference has already been consulted
  /// about a mismatch with the GPU.
  void against_references() {
    for (std::size_t region = 0; region < runs_.job.regions.size(); ++region) {
      const auto expected =
          consulted_.contains(region) ? std::nullopt : call_reference(runs_, region);
      const auto mismatch = expected ? compare_with_reference(*expected, region) : std::nullopt;
      if (mismatch) {
        add(mismatch_finding(runs_, region,
                             {Cause::reference, Severity::error, *mismatch, expected->overflow},
                             runs_.emulated(region), expected->bytes));
      }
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
      const std::optional<fact::GridTooSmall> short_grid = find_missing_blocks(runs_, index);
      if (short_grid) {
        explanation_.short_grids[index] = *short_grid;
      }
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
        if (short_grid) {
          finding.severity = Severity::error;
          finding.details.emplace_back(*short_grid);
        }
        add_pictures(finding, {.maps = {{region.name, Mark::unwritten, unwritten.map}}});
        add(std::move(finding));
      }
    }
  }

 private:
  void add(Diagnostic finding) { explanation_.findings.push_back(std::move(finding)); }

  [[nodiscard]] bool races_are_suppressed_in(std::size_t region) const {
    return known_.has_suppressed_error(Kind::data_race, runs_.job.regions[region].name);
  }

  [[nodiscard]] std::optional<Mismatch> disagreement_among(const std::vector<Memory>& results,
                                                           std::size_t region) const {
    for (const Memory& result : results) {
      if (auto change = runs_.compare(region, results.front()[region], result[region])) {
        return change;
      }
    }
    return std::nullopt;
  }

  /// Adds at most one finding: the first error in any GPU result, else a wrong sum, else the first
  /// note.
  void check_region(std::size_t region, const std::vector<Memory>& results) {
    std::optional<Diagnostic> note;
    for (const Memory& result : results) {
      std::optional<Diagnostic> finding = examine(region, result[region], results);
      if (finding && finding->severity == Severity::error) {
        if (const std::optional<Mismatch> change = disagreement_among(results, region)) {
          finding->consequences.push_back(
              {Kind::gpu_nondeterminism,
               fact::GpuRunsDisagree{runs_.gpu->completed_runs,
                                     values_of(runs_, region, change->first)}});
        }
        add(*std::move(finding));
        return;
      }
      if (!note) {
        note = std::move(finding);
      }
    }
    if (auto wrong = can_check_sums(region) ? wrong_sum_in(runs_, explanation_.instrumented, region)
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
    return known_.primary() == nullptr && behaviour.used_atomics && !behaviour.read_clock &&
           !has_fast_math && is_standard(runs_.rule(region)) && has_floats(runs_.element(region)) &&
           findings_so_far(runs_, explanation_).suppressed.empty();
  }

  /// Compares the emulator's result for a region with `result`, which is from one of `results`.
  std::optional<Diagnostic> examine(std::size_t region, const Contents& result,
                                    const std::vector<Memory>& results) {
    const Contents& own = runs_.emulated(region);
    if (known_.primary() != nullptr) {
      // A known bug can explain any difference, so no experiment is needed.
      if (const auto mismatch = runs_.compare(region, own, result)) {
        return mismatch_finding(runs_, region, {.cause = Cause::none, .mismatch = *mismatch}, own,
                                result);
      }
      return std::nullopt;
    }
    const bool has_standard_rule = is_standard(runs_.rule(region));
    const UnexplainedDifferences differences = notable_differences(rounding_, region, result);
    if (has_standard_rule && differences.empty()) {
      return std::nullopt;
    }
    const std::optional<Mismatch> by_rule = runs_.compare(region, own, result);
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
    } else if (!differences.empty() && !disagreement_among(results, region)) {
      // Diagnose only if the GPU's runs agree with each other. Otherwise an experiment could match
      // the emulator by chance.
      diagnosis = diagnose(rounding_, builds_, region, differences);
    }
    if (!has_standard_rule) {
      diagnosis.mismatch = *notable;
    }
    Diagnostic finding = mismatch_finding(runs_, region, diagnosis, own, result);
    if (comparison_.gpu_equals_ptx && diagnosis.cause != Cause::clock &&
        diagnosis.cause != Cause::atomic_order) {
      finding.details.emplace_back(fact::MismatchDetail{What::gpu_equals_ptx});
    }
    if (finding.severity == Severity::error) {
      describe_writes(runs_, explanation_.instrumented, {region, diagnosis.mismatch.first.offset},
                      finding);
      consult_reference(finding, region, result);
    }
    return finding;
  }

  /// Notes that the instrumented kernel changed a result, unless anything else could explain the
  /// change.
  void note_changes_by_instrumentation() {
    const std::vector<std::size_t>& changed = runs_.gpu->instrumented.changed_regions;
    if (changed.empty() || runs_.emulation.behaviour.read_clock) {
      return;
    }
    const Findings now = findings_so_far(runs_, explanation_);
    if (std::ranges::count(now.kept, Severity::error, &Diagnostic::severity) != 0 ||
        !now.suppressed.empty()) {
      return;
    }
    for (const std::size_t region : changed) {
      if (runs_.rule(region).method != Rule::Method::ignored && !order_.order_matters(region)) {
        add({.kind = Kind::unsupported,
             .severity = Severity::note,
             .fact =
                 fact::InstrumentedRunDiffers{runs_.which_gpu(), runs_.job.regions[region].name}});
        return;
      }
    }
  }

  std::optional<Mismatch> compare_with_reference(const Expected& expected, std::size_t region) {
    const Contents& own = runs_.emulated(region);
    std::optional<Mismatch> mismatch = runs_.compare(region, own, expected.bytes);
    if (mismatch && is_standard(runs_.rule(region))) {
      const UnexplainedDifferences differences(own, expected.bytes, runs_.element(region));
      mismatch =
          rounding_.beyond_any_rounding(region, differences.beyond_coarse_tolerance()).mismatch();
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
    const bool backs_gpu = !runs_.compare(region, expected->bytes, on_gpu);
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
      if (runs_.job.regions[region].variable != nullptr || races_are_suppressed_in(region) ||
          !runs_.compare(region, runs_.emulated(region), result)) {
        continue;
      }
      if (!same_order) {
        same_order = runs_.emulator->try_with({.schedule = Schedule::forward});
      }
      const Contents& own = same_order->run.memory.bytes[region];
      const auto mismatch = runs_.compare(region, own, result);
      if (!mismatch || order_.harmless_cause(region, result) ||
          order_.rounding_explains(region, result) ||
          (runs_.checked_ptx() &&
           rounding_.beyond_rounding(region, {own, result, runs_.element(region)}).empty())) {
        continue;
      }
      Diagnosis diagnosis{Cause::host_branch, Severity::error, *mismatch};
      if (host.end == emu::HostBranchRun::End::completed_without_sync &&
          runs_.emulation.behaviour.synchronised) {
        diagnosis.severity = Severity::warning;
        diagnosis.details = {fact::MismatchDetail{What::host_branches_do_not_synchronise}};
      }
      add(mismatch_finding(runs_, region, diagnosis, own, result));
    }
  }

  const Runs& runs_;
  const Comparison& comparison_;
  /// The merged findings from before this check began.
  const Findings& known_;
  Explanation& explanation_;
  RoundingExperiments rounding_{runs_, comparison_.gpu_equals_ptx};
  OtherBuilds builds_{runs_, explanation_.variant_runs};
  OrderExperiments order_{rounding_};
  /// The regions whose host reference has been consulted about a mismatch with the GPU.
  std::set<std::size_t> consulted_;
};

}  // namespace

Diagnostic mismatch_finding(const Runs& runs, std::size_t region, const Diagnosis& diagnosis,
                            const Contents& own, const Contents& other, bool is_second_opinion) {
  const auto& [cause, severity, mismatch, details] = diagnosis;
  const Region& memory = runs.job.regions[region];
  const bool is_harmless = severity == Severity::note;
  fact::OutputMismatch fact{cause, is_harmless, runs.which_gpu(), mismatch.count, mismatch.total};
  fact.first = values_of(runs, region, mismatch.first);
  if (mismatch.worst.offset != mismatch.first.offset) {
    fact.worst = values_of(runs, region, mismatch.worst);
  }
  fact.is_second_opinion = is_second_opinion;
  Diagnostic finding{.kind = Kind::output_mismatch,
                     .severity = severity,
                     .cause = cause,
                     .fact = std::move(fact),
                     .count = mismatch.count,
                     .details = details,
                     .memory = memory.name};
  add_pictures(finding,
               {.maps = {map_of_mismatch(memory, runs.rule(region), mismatch, own, other)}});
  // Naming the writers takes further runs, so it is not done for a note, nor for a mismatch that
  // has no cause because a known bug explains it.
  if (!is_harmless && cause != Cause::none) {
    name_writers(runs, finding, region, mismatch, is_second_opinion);
  }
  return finding;
}

void explain_outputs(const Runs& runs, const Comparison& comparison, Explanation& explanation) {
  Findings known = findings_so_far(runs, explanation);
  const bool faulted = runs.emulation.behaviour.faulted;
  // The work that faulting threads left undone would show as a mismatch, which says nothing new.
  if (faulted && known.primary() != nullptr) {
    return;
  }
  OutputCheck check(runs, comparison, known, explanation);
  if (check.for_unset_locals()) {
    known = findings_so_far(runs, explanation);
  }
  if (comparison.gpu_results) {
    check.against_gpu(*comparison.gpu_results);
  } else if (runs.second_opinion) {
    check.against_second_opinion();
  }
  if (faulted || known.primary() != nullptr || runs.emulation.is_sample) {
    return;
  }
  check.against_references();
  if (runs.plan.options.check_host_branches && runs.job.build->host_branches_differ &&
      runs.job.kernel->is_functor && has_source_build(*runs.job.build)) {
    check.against_host_branches();
  }
  check.check_unwritten();
}

}  // namespace warpdiff::detail::harness
