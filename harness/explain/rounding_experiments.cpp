#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "emu/engine/random.hpp"
#include "harness/compare/elements.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr std::size_t trials = 16;
/// One rerun in this many keeps its inputs, since some kernels take another path on any other
/// input.
constexpr std::size_t reruns_per_plain_input = 4;

/// The first trials inject these fractions of each function's largest error, which covers every
/// whole number of ULP up to 4. The later trials inject random errors.
constexpr std::array math_error_fractions{1.0, -1.0, 0.5, -0.5, 0.25, -0.25, 0.75, -0.75};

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

/// The emulator of the run from PTX, or null if there is none.
const emu::Emulator* ptx_emulator(const Runs& runs) {
  if (runs.second_opinion) {
    return runs.second_opinion->emulator.get();
  }
  return runs.checked_ptx() ? runs.emulator.get() : nullptr;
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

const Memory* RoundingExperiments::rerun(const emu::Emulator& emulator, Rerun what,
                                         std::size_t trial) {
  const emu::Emulation& first = emulator.runs_ptx() ? *runs_.from_ptx() : runs_.emulation;
  // The first run's atomics may have run in another order than any rerun's.
  if (what == Rerun::usual && !first.behaviour.used_atomics && !first.behaviour.polled) {
    return &first.memory.bytes;
  }
  const auto [entry, is_new] = results_.try_emplace({&emulator, what, trial});
  if (is_new) {
    const bool disturbs = what == Rerun::inputs || what == Rerun::inputs_and_rounding;
    const Job job = disturbs ? with_disturbed_inputs(runs_.job, trial + 1) : runs_.job;
    emu::Variation variation{.math_error = {.splits_fma = what == Rerun::split_fma_calls}};
    if (what == Rerun::math_errors) {
      variation.math_error = math_error_of(trial);
    } else if (disturbs) {
      variation = random_rounding(job, trial + 1);
    }
    if (what == Rerun::inputs) {
      variation.rounding_seed.reset();
    }
    std::optional<emu::Emulation> run =
        what == Rerun::ptx_change ? emulator.try_rounding(static_cast<ptx::RoundingChange>(trial))
                                  : emulator.try_with(variation).run;
    if (run && runs_.ended_alike(*run)) {
      entry->second = std::move(run->memory.bytes);
    }
  }
  return entry->second ? &*entry->second : nullptr;
}

const Memory* RoundingExperiments::with_change(ptx::RoundingChange change) {
  const emu::Emulator* ptx = ptx_emulator(runs_);
  return ptx != nullptr ? rerun(*ptx, Rerun::ptx_change, static_cast<std::size_t>(change))
                        : nullptr;
}

void RoundingExperiments::drop_moved(const emu::Emulator& emulator, Rerun what, std::size_t trial,
                                     std::size_t region, UnexplainedDifferences& differences) {
  const Memory* changed = differences.empty() ? nullptr : rerun(emulator, what, trial);
  if (const Memory* usual = changed != nullptr ? rerun(emulator, Rerun::usual) : nullptr) {
    differences = differences.unmoved_by((*usual)[region], (*changed)[region]);
  }
}

UnexplainedDifferences RoundingExperiments::beyond_rounding(std::size_t region,
                                                            UnexplainedDifferences differences) {
  using enum ptx::RoundingChange;
  const emu::Emulator& own = *runs_.emulator;
  const emu::Emulator* ptx = ptx_emulator(runs_);
  differences = differences.beyond_last_bits();
  if (ptx != nullptr) {
    for (const auto change : {split_fma, fuse_first_product, fuse_second_product}) {
      drop_moved(*ptx, Rerun::ptx_change, static_cast<std::size_t>(change), region, differences);
    }
    drop_moved(own, Rerun::split_fma_calls, 0, region, differences);
  }
  const bool calls_maths = runs_.emulation.behaviour.approximated ||
                           (ptx != nullptr && runs_.from_ptx()->behaviour.approximated);
  // Random rounding moves a long sum much further than a missing term does. So it is used only
  // where the reruns above cannot stand for the other side.
  const bool may_round_anyhow =
      ptx == nullptr || !runs_.gpu || runs_.emulation.behaviour.used_atomics;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    if (calls_maths) {
      drop_moved(own, Rerun::math_errors, trial, region, differences);
      drop_moved(ptx != nullptr ? *ptx : own, Rerun::math_errors, trial, region, differences);
    }
    if (may_round_anyhow || calls_maths || !gpu_equals_ptx_) {
      drop_moved(own, may_round_anyhow ? Rerun::inputs_and_rounding : Rerun::inputs, trial, region,
                 differences);
    }
  }
  return differences;
}

UnexplainedDifferences RoundingExperiments::beyond_flushing(std::size_t region,
                                                            UnexplainedDifferences differences) {
  if (const emu::Emulator* ptx = ptx_emulator(runs_)) {
    drop_moved(*ptx, Rerun::ptx_change,
               static_cast<std::size_t>(ptx::RoundingChange::keep_subnormals), region, differences);
  }
  return differences;
}

UnexplainedDifferences RoundingExperiments::beyond_any_rounding(
    std::size_t region, const UnexplainedDifferences& differences) {
  UnexplainedDifferences left = differences.beyond_last_bits();
  for (std::size_t trial = 0; trial < trials && has_floats(runs_.element(region)); ++trial) {
    drop_moved(*runs_.emulator, Rerun::inputs_and_rounding, trial, region, left);
  }
  return left.joined_with(differences.not_of_floats());
}

// Against a GPU, the PTX gets the fusing that ptxas may add. Against the source, it loses what nvcc
// added.
UnexplainedDifferences RoundingExperiments::not_ended_by(Cause cause, std::size_t region,
                                                         UnexplainedDifferences differences) {
  using enum ptx::RoundingChange;
  const auto drop_reproduced = [&](const Memory* result) {
    if (result != nullptr) {
      differences = differences.not_reproduced_by((*result)[region]);
    }
  };
  if (cause == Cause::math_library) {
    for (std::size_t trial = 0;
         trial < trials && runs_.emulation.behaviour.approximated && !differences.empty();
         ++trial) {
      drop_reproduced(rerun(*runs_.emulator, Rerun::math_errors, trial));
    }
    return differences;
  }
  const Memory* undone =
      runs_.checked_ptx()
          ? nullptr
          : with_change(cause == Cause::fma_contraction ? split_fma : keep_subnormals);
  if (undone != nullptr) {
    // A difference that the PTX run never had is the GPU's own, and this has not ended it.
    const Contents& own = runs_.emulated(region);
    differences = differences
                      .common_with(UnexplainedDifferences::beyond_last_bits(own, (*undone)[region],
                                                                            runs_.element(region)))
                      .joined_with(differences.beyond_last_bits().unmoved_by(
                          own, runs_.from_ptx()->memory.bytes[region]));
  }
  for (const auto change : {fuse_first_product, fuse_second_product}) {
    if (cause == Cause::fma_contraction && runs_.gpu && !gpu_equals_ptx_ && !differences.empty()) {
      drop_reproduced(with_change(change));
    }
  }
  return differences;
}

}  // namespace warpdiff::detail::harness
