#include <utility>

#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

using Effect = fact::ExperimentResult::Effect;
using What = fact::MismatchDetail::What;

/// Fused multiply-adds seldom move a sum by more than this share of the coarse tolerance, although
/// random rounding does. A larger difference may be a missing term, so the kernel is then rebuilt
/// without fusing to find out.
constexpr double doubtful_share = 0.125;
/// The share for sums in which no terms cancel. Fusing moves those by only a few ULP.
constexpr double doubtful_share_of_one_sign = 1.0 / 64;

/// An explained difference is only a note while it is below these fractions of the buffer's largest
/// value.
constexpr double most_from_rounding = 0.1;
constexpr double most_from_approximation = 0.001;
/// In a buffer with fewer elements than this, even the largest value may be tiny only because its
/// terms cancelled.
constexpr std::uint64_t least_elements_for_scale = 32;

/// An experiment that ran, and the differences that it did not end.
struct Experiment {
  Cause cause;
  /// Absent for injected maths errors.
  std::optional<std::string> variant;
  UnexplainedDifferences left;
};

struct ExperimentLog {
  std::vector<Experiment> tried;
  /// Why other experiments could not run.
  std::vector<Fact> failures;
  /// The differences that none of the experiments ended.
  UnexplainedDifferences left;

  void add(Experiment experiment) {
    left = left.common_with(experiment.left);
    tried.push_back(std::move(experiment));
  }
};

/// Whether terms may cancel in the launch. A call of a maths function counts too, since the
/// function may magnify an error in its argument.
bool may_cancel(const Runs& runs) {
  for (std::size_t region = 0; region < runs.job.regions.size(); ++region) {
    if (runs.emulation.behaviour.approximated ||
        !has_one_sign(runs.emulated(region), runs.element(region))) {
      return true;
    }
  }
  return false;
}

void try_variant(RoundingExperiments& experiments, std::size_t region,
                 const UnexplainedDifferences& differences, const Variant& variant,
                 ExperimentLog& log) {
  const device::GpuAnswer& answer = experiments.run_variant(variant);
  if (!answer.outcome || answer.outcome->results.empty()) {
    log.failures.emplace_back(
        fact::ExperimentResult{.variant = variant.change,
                               .effect = answer.outcome ? Effect::not_completed : Effect::not_run,
                               .reason = answer.reason});
    return;
  }
  UnexplainedDifferences left = differences.none();
  for (const Memory& result : answer.outcome->results) {
    left = left.joined_with(
        differences.common_with(notable_differences(experiments, region, result[region])));
  }
  log.add({variant.cause, variant.change, left});
}

/// Tries experiments until no difference is left. Maths errors are tried before the build with -G,
/// which changes so much that it is the last resort.
ExperimentLog try_experiments(RoundingExperiments& experiments, std::size_t region,
                              const UnexplainedDifferences& differences) {
  const Runs& runs = experiments.runs();
  ExperimentLog log{.left = differences};
  for (const Variant& variant : runs.job.build->recipe.variants) {
    if (variant.cause == Cause::optimization && !log.left.empty() &&
        runs.emulation.behaviour.approximated) {
      log.add({Cause::math_library, {}, experiments.beyond_math_errors(region, differences)});
    }
    if (!log.left.empty()) {
      try_variant(experiments, region, differences, variant, log);
    }
  }
  return log;
}

/// Why differences that `cause` explains are an error all the same, if they are.
std::optional<fact::MismatchDetail> find_harm(RoundingExperiments& experiments, std::size_t region,
                                              const UnexplainedDifferences& differences,
                                              Cause cause) {
  if (differences.has_non_finite()) {
    return {{What::not_finite}};
  }
  if (differences.changes_an_integer()) {
    return {{What::changes_integer}};
  }
  if (cause == Cause::flush_to_zero && differences.has_zero()) {
    return {{What::flushes_to_zero}};
  }
  const Region& memory = experiments.runs().job.regions[region];
  const bool is_rounding = cause == Cause::rounding || cause == Cause::fma_contraction;
  if (is_rounding && memory.bytes.size() < least_elements_for_scale * memory.element.size &&
      experiments.beyond_rounding(region, differences).empty()) {
    return std::nullopt;
  }
  const double most = is_rounding || has_narrow_floats(memory.element) ? most_from_rounding
                                                                       : most_from_approximation;
  if (differences.exceeds(most)) {
    return {{What::too_large, {memory.name}, most}};
  }
  return std::nullopt;
}

/// Names the cause of differences that the experiments and random rounding explain between them.
Diagnosis name_cause(const ExperimentLog& log, const UnexplainedDifferences& differences) {
  Diagnosis diagnosis{.cause = Cause::rounding,
                      .mismatch = differences.mismatch().value_or(Mismatch{})};
  if (!log.left.empty()) {
    diagnosis.details = {fact::MismatchDetail{What::moves_under_other_rounding}};
    return diagnosis;
  }
  if (const Experiment& last = log.tried.back(); last.left.empty()) {
    diagnosis.cause = last.cause;
    diagnosis.details = {fact::ExperimentResult{last.variant, Effect::ended_all}};
    return diagnosis;
  }
  // Several experiments were needed. The cause is that of the experiment that ended the most
  // differences, unless optimisation was involved, which is never harmless.
  std::uint64_t most = 0;
  for (const Experiment& experiment : log.tried) {
    const std::uint64_t ended =
        diagnosis.mismatch.count - experiment.left.mismatch().value_or(Mismatch{}).count;
    if (ended != 0) {
      diagnosis.details.emplace_back(
          fact::ExperimentResult{experiment.variant, Effect::ended_some, ended});
    }
    if (ended >= most || experiment.cause == Cause::optimization) {
      most = ended;
      diagnosis.cause = experiment.cause;
    }
  }
  return diagnosis;
}

Diagnosis diagnose_with_other_builds(RoundingExperiments& experiments, std::size_t region,
                                     const UnexplainedDifferences& differences) {
  const ExperimentLog log = try_experiments(experiments, region, differences);
  const UnexplainedDifferences unexplained =
      is_standard(experiments.runs().rule(region))
          ? experiments.beyond_rounding(region, log.left)
                .joined_with(experiments.surely_not_rounding(region, log.left))
          : log.left;
  Diagnosis diagnosis;
  if (unexplained.empty()) {
    diagnosis = name_cause(log, differences);
  } else {
    diagnosis.mismatch = unexplained.mismatch().value_or(Mismatch{});
    for (const Experiment& experiment : log.tried) {
      diagnosis.details.emplace_back(fact::ExperimentResult{experiment.variant, Effect::remains});
    }
  }
  if (!log.left.empty()) {
    diagnosis.details.insert(diagnosis.details.end(), log.failures.begin(), log.failures.end());
  }
  return diagnosis;
}

/// The differences that remain when the CPU reruns the launch with one cause undone. Against a GPU,
/// the PTX gets the fusing that ptxas may add. Against the source, it loses what nvcc added.
UnexplainedDifferences not_ended_by(Cause cause, RoundingExperiments& experiments,
                                    std::size_t region, UnexplainedDifferences differences) {
  using enum ptx::RoundingChange;
  const Runs& runs = experiments.runs();
  if (cause == Cause::math_library) {
    return runs.emulation.behaviour.approximated
               ? experiments.beyond_math_errors(region, differences)
               : differences;
  }
  if (!runs.checked_ptx()) {
    const Memory* result =
        experiments.with_change(cause == Cause::fma_contraction ? split_fma : keep_subnormals);
    return result == nullptr ? differences
                             : differences.common_with(UnexplainedDifferences::beyond_last_bits(
                                   runs.emulated(region), (*result)[region], runs.element(region)));
  }
  for (const auto change : {fuse_first_product, fuse_second_product}) {
    const bool applies = cause == Cause::fma_contraction && !differences.empty();
    if (const Memory* result = applies ? experiments.with_change(change) : nullptr) {
      differences = differences.not_reproduced_by((*result)[region]);
    }
  }
  return differences;
}

}  // namespace

UnexplainedDifferences notable_differences(RoundingExperiments& experiments, std::size_t region,
                                           const Contents& result) {
  const Runs& runs = experiments.runs();
  const Contents& own = runs.emulated(region);
  const Layout& element = runs.element(region);
  if (!is_standard(runs.rule(region))) {
    return {own, runs.compare(region, own, result) ? result : own, element};
  }
  UnexplainedDifferences differences =
      UnexplainedDifferences::beyond_last_bits(own, result, element);
  if (differences.empty()) {
    return differences;
  }
  UnexplainedDifferences found = experiments.beyond_rounding(region, differences)
                                     .joined_with(differences.beyond_coarse_tolerance());
  if (has_narrow_floats(element)) {
    return found;
  }
  UnexplainedDifferences doubtful = differences.beyond_coarse_tolerance(doubtful_share_of_one_sign);
  if (!doubtful.empty() && may_cancel(runs)) {
    doubtful = doubtful.beyond_coarse_tolerance(doubtful_share);
  }
  return found.joined_with(experiments.surely_not_rounding(region, doubtful));
}

Diagnosis diagnose_on_cpu(RoundingExperiments& experiments, std::size_t region,
                          const UnexplainedDifferences& differences) {
  const Runs& runs = experiments.runs();
  Diagnosis diagnosis{Cause::rounding, Severity::note, differences.mismatch().value_or(Mismatch{})};
  UnexplainedDifferences left = differences;
  std::uint64_t most = 0;
  for (const Cause cause : {Cause::fma_contraction, Cause::flush_to_zero, Cause::math_library}) {
    const UnexplainedDifferences rest = not_ended_by(cause, experiments, region, differences);
    if (rest.empty()) {
      diagnosis.cause = cause;
      diagnosis.details = {fact::RoundingRerun{cause, runs.checked_ptx()}};
      return diagnosis;
    }
    const std::uint64_t ended =
        diagnosis.mismatch.count - rest.mismatch().value_or(Mismatch{}).count;
    if (ended != 0) {
      diagnosis.details.emplace_back(fact::RoundingRerun{cause, runs.checked_ptx(), ended});
      diagnosis.cause = ended > most ? cause : diagnosis.cause;
      most = std::max(most, ended);
    }
    left = left.common_with(rest);
  }
  if (left.empty()) {
    return diagnosis;
  }
  // Fast math has no bound on its error outside a narrow range of arguments.
  if (!runs.checked_ptx() && runs.from_ptx()->behaviour.approximated &&
      std::ranges::count(runs.job.build->recipe.variants, Cause::fast_math, &Variant::cause) != 0) {
    return {Cause::fast_math,
            Severity::note,
            diagnosis.mismatch,
            {fact::MismatchDetail{What::built_with_fast_math}}};
  }
  if (const auto unexplained = experiments.unmoved_by_rounding(region, left).mismatch()) {
    return {.mismatch = *unexplained,
            .details = {fact::MismatchDetail{What::unmoved_by_other_rounding}}};
  }
  return {Cause::rounding,
          Severity::note,
          diagnosis.mismatch,
          {fact::MismatchDetail{What::moves_under_other_rounding}}};
}

Diagnosis diagnose(RoundingExperiments& experiments, std::size_t region,
                   const UnexplainedDifferences& differences) {
  const bool has_standard_rule = is_standard(experiments.runs().rule(region));
  Diagnosis diagnosis;
  if (experiments.runs().checked_ptx()) {
    diagnosis = diagnose_on_cpu(experiments, region, differences);
  } else if (experiments.ptx_shows_contraction()) {
    diagnosis = {.cause = Cause::fma_contraction,
                 .mismatch = differences.mismatch().value_or(Mismatch{}),
                 .details = {fact::RoundingRerun{Cause::fma_contraction}}};
  } else {
    diagnosis = diagnose_with_other_builds(experiments, region, differences);
  }
  diagnosis.severity = Severity::error;
  if (!has_standard_rule || diagnosis.cause == Cause::unknown ||
      diagnosis.cause == Cause::optimization) {
    return diagnosis;
  }
  const auto harm = find_harm(experiments, region, differences, diagnosis.cause);
  if (!harm) {
    diagnosis.severity = Severity::note;
    return diagnosis;
  }
  diagnosis.details.emplace_back(*harm);
  if (harm->what == What::changes_integer &&
      !experiments.runs().plan.setup.uses[region].is_tests_buffer) {
    diagnosis.severity = Severity::warning;
  }
  return diagnosis;
}

}  // namespace warpdiff::detail::harness
