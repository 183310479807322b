#include "harness/explain/outputs/experiments.hpp"

#include <algorithm>
#include <array>

#include "core/findings/kinds.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail {
namespace {

/// Every whole number of ULP up to 4 in each direction, and then a mixture.
constexpr std::array nudge_fractions{1.0, -1.0, 0.5, -0.5, 0.25, -0.25, 0.75, -0.75};
constexpr std::size_t nudge_trials = 16;

MathError nudge_of_trial(std::size_t trial) {
  return trial < nudge_fractions.size() ? MathError{.fraction = nudge_fractions[trial]}
                                        : MathError{.seed = trial};
}

}  // namespace

const Variant* Experiments::find_variant(Cause cause) const {
  const std::vector<Variant>& variants = job_.build->recipe.variants;
  const auto found = std::ranges::find(variants, to_string(cause), &Variant::cause);
  return found == variants.end() ? nullptr : &*found;
}

const GpuAnswer& Experiments::answer_for(const Variant& variant) {
  if (!answers_.contains(&variant)) {
    answers_.emplace(&variant, run_variant_(variant));
  }
  return answers_.at(&variant);
}

const Emulation& Experiments::nudged(std::size_t trial) {
  while (nudged_.size() <= trial) {
    nudged_.push_back(emulator_.try_with({.math_error = nudge_of_trial(nudged_.size())}).run);
  }
  return nudged_[trial];
}

/// The 16-bit maths functions may be off by a last bit of their own, which no nudge comes near.
bool Experiments::may_round_in_other_ways() const {
  return checked_.behaviour.used_atomics || find_variant(Cause::fast_math) != nullptr ||
         (checked_.behaviour.approximated &&
          std::ranges::any_of(job_.regions, has_narrow_floats, &Region::element));
}

Residue Experiments::surely_not_rounding(std::size_t region, const Residue& differences) {
  if (differences.empty() || may_round_in_other_ways()) {
    return differences.none();
  }
  const Contents& own = checked_.memory.bytes[region];
  const Layout& element = job_.regions[region].element;
  Residue left = differences;
  if (const Variant* uncontracted = find_variant(Cause::fma_contraction)) {
    const std::optional<GpuOutcome>& outcome = answer_for(*uncontracted).outcome;
    if (!outcome || outcome->results.empty()) {
      return differences.none();
    }
    left = Residue(own, outcome->results.front()[region], element).common_with(differences);
  }
  Leeway leeway(own, element);
  left = left.beyond(leeway);
  for (std::size_t trial = 0;
       checked_.behaviour.approximated && trial < nudge_trials && !left.empty(); ++trial) {
    if (nudged(trial).finished) {
      leeway.include(nudged(trial).memory.bytes[region]);
      left = left.beyond(leeway);
    }
  }
  return differences.common_with(left);
}

Residue Experiments::not_reached_by_nudges(std::size_t region, const Residue& differences) {
  Residue left = differences;
  for (std::size_t trial = 0; trial < nudge_trials && !left.empty(); ++trial) {
    if (nudged(trial).finished) {
      left = left.not_reproduced_by(nudged(trial).memory.bytes[region]);
    }
  }
  return left;
}

}  // namespace warpdiff::detail
