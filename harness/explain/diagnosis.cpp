// Names the cause of a difference, and decides whether it is an error. docs/reference/comparing.md
// has the rule.

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

using Effect = fact::ExperimentResult::Effect;
using What = fact::MismatchDetail::What;

/// An explained difference is only a note while it is below these fractions of the buffer's largest
/// value.
constexpr double most_from_rounding = 0.1;
constexpr double most_from_approximation = 0.001;
/// In a buffer with fewer elements than this, even the largest value may be tiny only because its
/// terms cancelled.
constexpr std::uint64_t least_elements_for_scale = 32;

bool has_fast_math(const Runs& runs) {
  return !runs.checked_ptx() && std::ranges::count(runs.job.build->recipe.variants,
                                                   Cause::fast_math, &Variant::cause) != 0;
}

/// Why differences that `cause` explains are an error all the same, if they are.
std::optional<fact::MismatchDetail> find_harm(const Region& memory,
                                              const UnexplainedDifferences& differences,
                                              Cause cause) {
  if (differences.has_non_finite()) {
    return {{What::not_finite}};
  }
  if (!differences.not_of_floats().empty()) {
    return {{What::changes_integer}};
  }
  if (cause == Cause::flush_to_zero && differences.has_zero()) {
    return {{What::flushes_to_zero}};
  }
  const bool is_rounding = cause == Cause::rounding || cause == Cause::fma_contraction;
  if (is_rounding && memory.bytes.size() < least_elements_for_scale * memory.element.size) {
    return std::nullopt;
  }
  const double most = is_rounding || has_narrow_floats(memory.element) ? most_from_rounding
                                                                       : most_from_approximation;
  if (differences.exceeds(most)) {
    return {{What::too_large, {memory.name}, most}};
  }
  return std::nullopt;
}

/// Of differences that rounding accounts for, names the cause whose undoing ends the most.
Diagnosis name_cause(RoundingExperiments& experiments, std::size_t region,
                     const UnexplainedDifferences& differences) {
  const Runs& runs = experiments.runs();
  Diagnosis diagnosis{Cause::rounding, Severity::note, differences.mismatch().value_or(Mismatch{})};
  UnexplainedDifferences left = differences;
  std::uint64_t most = 0;
  for (const Cause cause : {Cause::fma_contraction, Cause::flush_to_zero, Cause::math_library}) {
    const bool is_against_gpu = runs.checked_ptx() || (runs.gpu && cause == Cause::math_library);
    const UnexplainedDifferences rest = experiments.not_ended_by(cause, region, differences);
    if (rest.empty()) {
      return {
          cause, Severity::note, diagnosis.mismatch, {fact::RoundingRerun{cause, is_against_gpu}}};
    }
    const std::uint64_t ended =
        diagnosis.mismatch.count - rest.mismatch().value_or(Mismatch{}).count;
    if (ended != 0) {
      diagnosis.details.emplace_back(fact::RoundingRerun{cause, is_against_gpu, ended});
      diagnosis.cause = ended > most ? cause : diagnosis.cause;
      most = std::max(most, ended);
    }
    left = left.common_with(rest);
  }
  if (!left.empty()) {
    diagnosis.cause = has_fast_math(runs) ? Cause::fast_math : Cause::rounding;
    diagnosis.details = {fact::MismatchDetail{
        has_fast_math(runs) ? What::built_with_fast_math : What::moves_under_other_rounding}};
  }
  return diagnosis;
}

/// Tries the GPU's other builds in turn, for the differences that no rerun on the CPU explained.
void try_other_builds(RoundingExperiments& experiments, OtherBuilds& builds, std::size_t region,
                      const UnexplainedDifferences& differences, Diagnosis& diagnosis) {
  const Runs& runs = experiments.runs();
  UnexplainedDifferences left =
      experiments.beyond_rounding(region, experiments.beyond_flushing(region, differences));
  for (const Variant& variant : runs.job.build->recipe.variants) {
    const device::GpuAnswer& answer = builds.run(variant);
    if (!answer.outcome || answer.outcome->results.empty()) {
      diagnosis.details.emplace_back(fact::ExperimentResult{
          variant.change, answer.outcome ? Effect::not_completed : Effect::not_run, answer.reason});
      continue;
    }
    const Contents& result = answer.outcome->results.front()[region];
    const UnexplainedDifferences in_variant(runs.emulated(region), result, runs.element(region));
    left = left.common_with(experiments.beyond_rounding(region, in_variant.common_with(left)));
    if (left.empty()) {
      diagnosis = {.cause = variant.cause,
                   .mismatch = differences.mismatch().value_or(Mismatch{}),
                   .details = {fact::ExperimentResult{variant.change, Effect::ended}}};
      return;
    }
    diagnosis.details.emplace_back(fact::ExperimentResult{variant.change, Effect::remains});
  }
}

}  // namespace

const device::GpuAnswer& OtherBuilds::run(const Variant& variant) {
  const auto [entry, is_new] = answers_.try_emplace(&variant);
  device::GpuAnswer& answer = entry->second;
  if (!is_new) {
    return answer;
  }
  const Plan& plan = runs_.plan;
  Job job = runs_.job;
  job.variant = &variant;
  try {
    // A recording is found by the variant's name, so only a live GPU needs the variant's code.
    if (plan.has_live_gpu()) {
      job.build = &rebuild(*job.image, *job.build, variant, runs_.gpu->gpu.target.architecture);
    }
    answer = plan.gpu->run(job, {plan.options.timeout, plan.options.gpu_runs});
  } catch (const Error& error) {
    answer = {.state = device::GpuAnswer::State::failed, .reason = error.what()};
  }
  if (answer.outcome && plan.has_live_gpu()) {
    recordings_.push_back({std::move(job), *answer.outcome});
  }
  return answer;
}

UnexplainedDifferences notable_differences(RoundingExperiments& experiments, std::size_t region,
                                           const Contents& result) {
  const Runs& runs = experiments.runs();
  const Contents& own = runs.emulated(region);
  const Layout& element = runs.element(region);
  if (!is_standard(runs.rule(region))) {
    return {own, runs.compare(region, own, result) ? result : own, element};
  }
  auto differences = UnexplainedDifferences::beyond_last_bits(own, result, element);
  if (differences.empty()) {
    return differences;
  }
  const UnexplainedDifferences large = differences.beyond_coarse_tolerance();
  return has_floats(element) ? large.joined_with(experiments.beyond_rounding(region, differences))
                             : large;
}

Diagnosis diagnose_on_cpu(RoundingExperiments& experiments, std::size_t region,
                          const UnexplainedDifferences& differences) {
  const Runs& runs = experiments.runs();
  const std::optional<Mismatch> unexplained =
      experiments.beyond_rounding(region, experiments.beyond_flushing(region, differences))
          .mismatch();
  // Fast math has no bound on its error, and only a GPU can run a build without it.
  if (!unexplained ||
      (!runs.gpu && has_fast_math(runs) && runs.from_ptx()->behaviour.approximated)) {
    return name_cause(experiments, region, differences);
  }
  return {.mismatch = *unexplained,
          .details = {fact::MismatchDetail{What::unmoved_by_other_rounding}}};
}

Diagnosis diagnose(RoundingExperiments& experiments, OtherBuilds& builds, std::size_t region,
                   const UnexplainedDifferences& differences) {
  const Runs& runs = experiments.runs();
  Diagnosis diagnosis = diagnose_on_cpu(experiments, region, differences);
  if (diagnosis.cause == Cause::unknown && !runs.checked_ptx()) {
    try_other_builds(experiments, builds, region, differences, diagnosis);
  }
  diagnosis.severity = Severity::error;
  if (!is_standard(runs.rule(region)) || diagnosis.cause == Cause::unknown ||
      diagnosis.cause == Cause::optimization) {
    return diagnosis;
  }
  const auto harm = find_harm(runs.job.regions[region], differences, diagnosis.cause);
  if (!harm) {
    diagnosis.severity = Severity::note;
    return diagnosis;
  }
  diagnosis.details.emplace_back(*harm);
  if (harm->what == What::changes_integer && !runs.plan.setup.uses[region].is_tests_buffer) {
    diagnosis.severity = Severity::warning;
  }
  return diagnosis;
}

}  // namespace warpdiff::detail::harness
