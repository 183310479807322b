#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include <warpdiff/error.hpp>

#include "emu/engine/random.hpp"
#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr std::size_t most_reruns = 16;
/// Fewer usable reruns than this say too little about rounding.
constexpr std::size_t least_usable_reruns = 4;
/// One rerun in this many keeps its inputs, since some kernels take another path on any other
/// input.
constexpr std::size_t reruns_per_plain_input = 4;

/// The first trials inject these fractions of each function's largest error, which covers every
/// whole number of ULP up to 4. The later trials inject random errors.
constexpr std::array math_error_fractions{1.0, -1.0, 0.5, -0.5, 0.25, -0.25, 0.75, -0.75};
constexpr std::size_t math_error_trials = 16;

emu::MathError math_error_of(std::size_t trial) {
  return trial < math_error_fractions.size()
             ? emu::MathError{.fraction = math_error_fractions[trial]}
             : emu::MathError{.seed = trial};
}

/// Moves a float by -1, 0 or 1 ULP. Equal floats move by the same amount. A float with few
/// significant digits is probably exact, and the largest float is probably a sentinel, so those
/// stay as they are.
template <class Real, class Word>
void perturb_float(std::uint8_t* bytes, std::uint64_t seed) {
  using Limits = std::numeric_limits<Real>;
  constexpr Word low_digits = (Word{1} << Limits::digits / 2) - 1;
  Real value = 0;
  Word bits = 0;
  std::memcpy(&value, bytes, sizeof value);
  std::memcpy(&bits, bytes, sizeof bits);
  if (std::isnormal(value) && std::abs(value) != Limits::max() && (bits & low_digits) != 0) {
    bits += static_cast<Word>(emu::mix(seed, bits) % 3) - 1;
    std::memcpy(bytes, &bits, sizeof bits);
  }
}

/// Leaves 16-bit floats alone, since a change in their last bit would hide real errors in 32-bit
/// results.
void perturb_element(std::uint8_t* bytes, const Layout& element, std::uint64_t seed) {
  for (const Field& field : element.fields) {
    for (std::size_t item = 0; item < field.count; ++item) {
      std::uint8_t* const scalar = bytes + field.offset + item * field.size;
      if (ScalarValue(field, item, {bytes, element.size}).is_poison()) {
        continue;
      }
      if (field.scalar == Scalar::float32) {
        perturb_float<float, std::uint32_t>(scalar, seed);
      } else if (field.scalar == Scalar::float64) {
        perturb_float<double, std::uint64_t>(scalar, seed);
      }
    }
  }
}

const Variant* find_variant(const Job& job, Cause cause) {
  const std::vector<Variant>& variants = job.build->recipe.variants;
  const auto found = std::ranges::find(variants, cause, &Variant::cause);
  return found == variants.end() ? nullptr : &*found;
}

/// Whether the launch may round in a way that surely_not_rounding() cannot rule out. The other
/// builds say nothing about a run from PTX. A 16-bit maths function may be off by a whole 16-bit
/// ULP, which is far more than any injected error.
bool may_round_in_other_ways(const Runs& runs) {
  const emu::Behaviour& behaviour = runs.emulation.behaviour;
  return runs.checked_ptx() || behaviour.used_atomics ||
         find_variant(runs.job, Cause::fast_math) != nullptr ||
         (behaviour.approximated &&
          std::ranges::any_of(runs.job.regions, has_narrow_floats, &Region::element));
}

}  // namespace

// The emulator changes the rounding mode only at memory accesses, so two products that cancel may
// be rounded alike in every rerun. Changing the last bits of their factors exposes their errors.
Job with_disturbed_inputs(const Job& original, std::uint64_t seed) {
  Job job = original;
  for (Region& region : job.regions) {
    const Layout& element = region.element;
    if (!has_floats(element) || seed % reruns_per_plain_input == 1) {
      continue;
    }
    for (const ElementRange& range :
         elements_in(present_chunks(region.bytes), region.bytes, element)) {
      Bytes window = window_of(region.bytes, element, range);
      for (std::size_t start = 0; start < window.size(); start += element.size) {
        perturb_element(&window[start], element, seed);
      }
      region.bytes.write(range.first * element.size, window);
    }
  }
  return job;
}

emu::Variation random_rounding(const Job& job, std::uint64_t seed) {
  return {.job = &job, .rounding_seed = seed, .math_error = {.seed = seed}};
}

UnexplainedDifferences RoundingExperiments::beyond_rounding(std::size_t region,
                                                            UnexplainedDifferences differences) {
  differences = differences.beyond_last_bits();
  if (differences.empty() || !has_floats(runs_.element(region))) {
    return differences;
  }
  if (bounds_.empty()) {
    run_baseline();
  }
  const RoundingBound& bound = bounds_[region];
  differences = differences.beyond(bound);
  while (!differences.empty() && reruns_ < most_reruns) {
    rerun_with_random_rounding();
    differences = differences.beyond(bound);
  }
  // If rounding changes the kernel's path too often, nothing can be measured, and the fixed coarse
  // tolerance applies.
  return usable_reruns_ < least_usable_reruns && !differences.empty()
             ? differences.beyond_coarse_tolerance()
             : differences;
}

void RoundingExperiments::run_baseline() {
  const emu::Trial baseline = runs_.emulator->try_with({});
  if (runs_.ended_alike(baseline.run)) {
    baseline_footprint_ = baseline.footprint;
  }
  for (std::size_t index = 0; index < runs_.job.regions.size(); ++index) {
    bounds_.emplace_back(baseline.run.memory.bytes[index], runs_.job.regions[index].element);
  }
}

void RoundingExperiments::rerun_with_random_rounding() {
  const std::uint64_t seed = ++reruns_;
  const Job job = with_disturbed_inputs(runs_.job, seed);
  const emu::Trial trial = runs_.emulator->try_with(random_rounding(job, seed));
  // A rerun in which a thread took another branch shows the effect of that branch, and not of
  // rounding.
  if (!runs_.ended_alike(trial.run) || trial.footprint != baseline_footprint_) {
    return;
  }
  ++usable_reruns_;
  for (std::size_t index = 0; index < bounds_.size(); ++index) {
    const Contents& result = trial.run.memory.bytes[index];
    if (has_floats(job.regions[index].element) && result != job.regions[index].bytes) {
      bounds_[index].include(result);
    }
  }
}

const emu::Emulation& RoundingExperiments::with_math_error(std::size_t trial) {
  for (std::size_t next = math_error_runs_.size(); next <= trial; ++next) {
    math_error_runs_.push_back(runs_.emulator->try_with({.math_error = math_error_of(next)}).run);
  }
  return math_error_runs_[trial];
}

UnexplainedDifferences RoundingExperiments::beyond_math_errors(std::size_t region,
                                                               UnexplainedDifferences differences) {
  for (std::size_t trial = 0; trial < math_error_trials && !differences.empty(); ++trial) {
    if (const emu::Emulation& rerun = with_math_error(trial); rerun.finished) {
      differences = differences.not_reproduced_by(rerun.memory.bytes[region]);
    }
  }
  return differences;
}

UnexplainedDifferences RoundingExperiments::surely_not_rounding(
    std::size_t region, const UnexplainedDifferences& differences) {
  if (differences.empty() || may_round_in_other_ways(runs_) || ptx_shows_contraction()) {
    return differences.none();
  }
  const Contents& own = runs_.emulated(region);
  const Layout& element = runs_.element(region);
  UnexplainedDifferences left = differences;
  if (const Variant* uncontracted = find_variant(runs_.job, Cause::fma_contraction)) {
    const std::optional<device::GpuOutcome>& outcome = run_variant(*uncontracted).outcome;
    if (!outcome || outcome->results.empty()) {
      return differences.none();
    }
    left = UnexplainedDifferences(own, outcome->results.front()[region], element)
               .common_with(differences);
  }
  RoundingBound bound(own, element);
  left = left.beyond(bound);
  const std::size_t trials = runs_.emulation.behaviour.approximated ? math_error_trials : 0;
  for (std::size_t trial = 0; trial < trials && !left.empty(); ++trial) {
    if (const emu::Emulation& rerun = with_math_error(trial); rerun.finished) {
      bound.include(rerun.memory.bytes[region]);
      left = left.beyond(bound);
    }
  }
  return differences.common_with(left);
}

const Memory* RoundingExperiments::with_change(ptx::RoundingChange change) {
  const auto [entry, is_new] = changed_runs_.try_emplace(change);
  std::optional<emu::Emulation>& run = entry->second;
  if (is_new) {
    run = runs_.emulator->try_rounding(change);
  }
  return run && run->completed() ? &run->memory.bytes : nullptr;
}

UnexplainedDifferences RoundingExperiments::unmoved_by_rounding(
    std::size_t region, UnexplainedDifferences differences) {
  using enum ptx::RoundingChange;
  const auto drop_moved = [&](const emu::Emulation& usual, const emu::Emulation& rerun) {
    if (rerun.completed()) {
      differences = differences.unmoved_by(usual.memory.bytes[region], rerun.memory.bytes[region]);
    }
  };
  for (const auto change : {split_fma, fuse_first_product, fuse_second_product, keep_subnormals}) {
    if (const Memory* result = differences.empty() ? nullptr : with_change(change)) {
      differences =
          differences.unmoved_by(runs_.from_ptx()->memory.bytes[region], (*result)[region]);
    }
  }
  const std::optional<SecondOpinion>& second = runs_.second_opinion;
  for (std::size_t trial = 0; trial < math_error_trials && !differences.empty(); ++trial) {
    const Job job = with_disturbed_inputs(runs_.job, trial + 1);
    drop_moved(runs_.emulation, runs_.emulator->try_with(random_rounding(job, trial + 1)).run);
    if (runs_.emulation.behaviour.approximated) {
      drop_moved(runs_.emulation, with_math_error(trial));
    }
    if (second && second->emulation.behaviour.approximated) {
      drop_moved(second->emulation,
                 second->emulator->try_with({.math_error = math_error_of(trial)}).run);
    }
  }
  return differences;
}

bool RoundingExperiments::ptx_shows_contraction() {
  const Variant* uncontracted = find_variant(runs_.job, Cause::fma_contraction);
  // A recording of the other build costs nothing, and is the better evidence.
  if (!gpu_equals_ptx_ || uncontracted == nullptr ||
      (!runs_.plan.has_live_gpu() && run_variant(*uncontracted).outcome)) {
    return false;
  }
  const Memory* split = with_change(ptx::RoundingChange::split_fma);
  return split != nullptr && has_same_bits(runs_, runs_.emulation.memory.bytes, *split);
}

const device::GpuAnswer& RoundingExperiments::run_variant(const Variant& variant) {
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
    variant_runs_.push_back({std::move(job), *answer.outcome});
  }
  return answer;
}

}  // namespace warpdiff::detail::harness
