#include "harness/explain/outputs/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "emu/engine/random.hpp"
#include "harness/compare/scalar_rows.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t most_reruns = 16;
/// With fewer than this, the sample says too little.
constexpr std::size_t least_faithful_reruns = 4;
/// One rerun in so many keeps its inputs, for the kernel that any change of them leads astray.
constexpr std::size_t reruns_per_plain_input = 4;

/// Moves a float by -1, 0 or 1 ULP, and equal floats alike. One that has few digits is likely to
/// be exact, such as a count, and stays; so does the greatest, which is likely to be a sentinel.
template <class Real, class Word>
void perturb_float(std::uint8_t* bytes, std::uint64_t seed) {
  using Limits = std::numeric_limits<Real>;
  constexpr Word low_digits = (Word{1} << Limits::digits / 2) - 1;
  Real value = 0;
  Word bits = 0;
  std::memcpy(&value, bytes, sizeof value);
  std::memcpy(&bits, bytes, sizeof bits);
  if (std::isnormal(value) && std::abs(value) != Limits::max() && (bits & low_digits) != 0) {
    bits += static_cast<Word>(mix(seed, bits) % 3) - 1;
    std::memcpy(bytes, &bits, sizeof bits);
  }
}

/// A last bit of a 16-bit float is too much: it would hide real errors in float results.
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

/// The rounding mode changes only at memory accesses, so two products that cancel may be rounded
/// alike in every rerun. Other last bits in their factors bring their errors out.
Job with_perturbed_inputs(Job job, std::uint64_t seed) {
  for (Region& region : job.regions) {
    const Layout& element = region.element;
    if (!has_floats(element)) {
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

}  // namespace

Job with_disturbed_inputs(const Job& job, std::uint64_t seed) {
  return seed % reruns_per_plain_input == 1 ? job : with_perturbed_inputs(job, seed);
}

Variation disturbance(const Job& job, std::uint64_t seed) {
  return {.job = &job, .rounding_seed = seed, .math_error = {.seed = seed}};
}

Residue Sensitivity::beyond_rounding(std::size_t region, Residue differences) {
  differences = differences.beyond_last_bits();
  if (differences.empty() || !has_floats(job_.regions[region].element)) {
    return differences;
  }
  if (leeways_.empty()) {
    run_steadily();
  }
  const Leeway& leeway = leeways_[region];
  differences = differences.beyond(leeway);
  while (!differences.empty() && reruns_ < most_reruns) {
    rerun();
    differences = differences.beyond(leeway);
  }
  // A kernel whose course hangs on rounding cannot be measured, and gets the fixed allowance.
  return faithful_reruns_ < least_faithful_reruns && !differences.empty()
             ? differences.beyond_coarse_tolerance()
             : differences;
}

bool Sensitivity::ended_alike(const Emulation& run) const {
  return run.finished && run.behaviour.faulted == checked_.behaviour.faulted;
}

void Sensitivity::run_steadily() {
  const Trial steady = emulator_.try_with({});
  if (ended_alike(steady.run)) {
    steady_footprint_ = steady.footprint;
  }
  for (std::size_t index = 0; index < job_.regions.size(); ++index) {
    leeways_.emplace_back(steady.run.memory.bytes[index], job_.regions[index].element);
  }
}

void Sensitivity::rerun() {
  const std::uint64_t seed = ++reruns_;
  const Job job = with_disturbed_inputs(job_, seed);
  const Trial trial = emulator_.try_with(disturbance(job, seed));
  // A thread that took another branch shows what the branch does, and not what rounding does.
  if (!ended_alike(trial.run) || trial.footprint != steady_footprint_) {
    return;
  }
  ++faithful_reruns_;
  for (std::size_t index = 0; index < leeways_.size(); ++index) {
    const Contents& result = trial.run.memory.bytes[index];
    if (has_floats(job.regions[index].element) && result != job.regions[index].bytes) {
      leeways_[index].include(result);
    }
  }
}

}  // namespace warpdiff::detail
