#include "harness/explain/outputs/causes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/findings/kinds.hpp"
#include "core/findings/phrases.hpp"
#include "harness/compare/scalars.hpp"
#include "harness/compare/scales.hpp"

namespace warpdiff::detail {
namespace {

/// Contraction seldom moves a sum by more than this share of the coarse tolerance, though random
/// rounding does. Beyond it, a difference is worth the build that can tell it from a missing term.
constexpr double doubtful_share = 0.125;
/// Where nothing cancels, it moves a sum of any length by a few ULP.
constexpr double doubtful_share_of_one_sign = 1.0 / 64;

/// Of a buffer's largest value, how much a difference may be and still be a note.
constexpr double most_from_rounding = 0.1;
constexpr double most_from_approximation = 0.001;
/// In a buffer with fewer elements, all may be small only because their terms cancelled.
constexpr std::uint64_t least_elements_for_scale = 32;

struct Cure {
  Cause cause;
  std::string_view help;
};

constexpr std::array cures{
    Cure{Cause::fma_contraction,
         "nvcc fuses a * b + c into one operation with one rounding; where that matters, write "
         "__fmul_rn or fmaf, or build with --fmad=false"},
    Cure{Cause::flush_to_zero, "build with --ftz=false, or scale the data away from subnormals"},
    Cure{Cause::fast_math,
         "build without --use_fast_math, and call intrinsics such as __sinf only where their "
         "error is harmless"},
    Cure{Cause::math_library,
         "the GPU's maths functions may be a few ULP off, so let no result hang on their last "
         "bits"},
    Cure{Cause::optimization,
         "look for undefined behaviour, such as a cast that breaks aliasing rules, or for code "
         "that only a debug build has"},
    Cure{Cause::rounding, "compute in a wider type, or in an order that cancels less"},
    Cure{Cause::unknown,
         "look for code that only one side compiles, or for a value that is never set; if the "
         "difference is harmless, say so with Buffer::compare"},
};

std::string help_for(Cause cause) {
  return std::string(std::ranges::find(cures, cause, &Cure::cause)->help);
}

std::uint64_t element_count_of(const Residue& residue) {
  return residue.mismatch().value_or(Mismatch{}).count;
}

}  // namespace

Diagnosis undiagnosed(const Mismatch& mismatch) {
  return {.cause = Cause::unknown, .mismatch = mismatch, .help = help_for(Cause::unknown)};
}

struct Causes::Observation {
  Cause cause;
  /// What was done, and what came of it where it helped.
  std::string change;
  std::string effect;
  /// The differences that outlasted it.
  Residue left;
};

struct Causes::Inquiry {
  std::vector<Observation> tried;
  /// Why others could not be.
  std::vector<std::string> notes;
  /// The differences that outlasted them all.
  Residue left;
};

Causes::Causes(const Setup& setup, const Emulator& emulator, const Emulation& checked,
               Sensitivity& sensitivity, RunVariant run_variant)
    : setup_(setup),
      checked_(checked),
      sensitivity_(sensitivity),
      experiments_(setup.job, emulator, checked, std::move(run_variant)) {}

/// A maths function may turn the last bits of its argument into many of its result.
bool Causes::may_cancel() const {
  for (std::size_t region = 0; region < setup_.job.regions.size(); ++region) {
    if (checked_.behaviour.approximated ||
        !has_one_sign(checked_.memory.bytes[region], setup_.job.regions[region].element)) {
      return true;
    }
  }
  return false;
}

Residue Causes::notable(std::size_t region, const Contents& result) {
  const Contents& own = checked_.memory.bytes[region];
  const Layout& element = setup_.job.regions[region].element;
  const Rule& rule = setup_.uses[region].rule;
  if (!is_standard(rule)) {
    return {own, compare_contents(own, result, element, rule) ? result : own, element};
  }
  Residue differences = Residue::beyond_last_bits(own, result, element);
  if (differences.empty()) {
    return differences;
  }
  Residue found = sensitivity_.beyond_rounding(region, differences)
                      .joined_with(differences.beyond_coarse_tolerance());
  if (has_narrow_floats(element)) {
    return found;
  }
  Residue doubtful = differences.beyond_coarse_tolerance(doubtful_share_of_one_sign);
  if (!doubtful.empty() && may_cancel()) {
    doubtful = doubtful.beyond_coarse_tolerance(doubtful_share);
  }
  return found.joined_with(experiments_.surely_not_rounding(region, doubtful));
}

std::optional<Causes::Observation> Causes::try_variant(std::size_t region,
                                                       const Residue& differences,
                                                       const Variant& variant,
                                                       std::vector<std::string>& notes) {
  const GpuAnswer& answer = experiments_.answer_for(variant);
  if (!answer.outcome || answer.outcome->results.empty()) {
    notes.push_back(fmt::format("a build {} could not be tried: {}", variant.change,
                                answer.outcome ? "its launch did not complete" : answer.reason));
    return std::nullopt;
  }
  Residue left = differences.none();
  for (const Memory& result : answer.outcome->results) {
    left = left.joined_with(differences.common_with(notable(region, result[region])));
  }
  return Observation{*cause_named(variant.cause), "built " + variant.change,
                     "the GPU agrees with the emulator", left};
}

std::optional<Causes::Observation> Causes::try_nudges(std::size_t region,
                                                      const Residue& differences) {
  if (!checked_.behaviour.approximated) {
    return std::nullopt;
  }
  return Observation{Cause::math_library,
                     "with its maths functions off by no more than CUDA allows",
                     "the emulator reaches the GPU's values",
                     experiments_.not_reached_by_nudges(region, differences)};
}

/// A build with -G changes the most, contraction included, so it is the last resort.
Causes::Inquiry Causes::inquire(std::size_t region, const Residue& differences) {
  Inquiry inquiry{.left = differences};
  const auto add = [&](std::optional<Observation> experiment) {
    if (experiment) {
      inquiry.left = inquiry.left.common_with(experiment->left);
      inquiry.tried.push_back(*std::move(experiment));
    }
  };
  for (const Variant& variant : setup_.job.build->recipe.variants) {
    if (*cause_named(variant.cause) == Cause::optimization && !inquiry.left.empty()) {
      add(try_nudges(region, differences));
    }
    if (!inquiry.left.empty()) {
      add(try_variant(region, differences, variant, inquiry.notes));
    }
  }
  return inquiry;
}

std::optional<std::string> Causes::harm(std::size_t region, const Residue& differences,
                                        Cause cause) {
  if (differences.changes_an_integer()) {
    return "it changes an integer";
  }
  if (differences.has_non_finite()) {
    return "it makes the difference between a number and NaN or infinity";
  }
  if (cause == Cause::flush_to_zero && differences.has_zero()) {
    return "it flushes a result to zero";
  }
  const Region& memory = setup_.job.regions[region];
  const bool is_rounding = cause == Cause::rounding || cause == Cause::fma_contraction;
  if (is_rounding && memory.bytes.size() < least_elements_for_scale * memory.element.size &&
      sensitivity_.beyond_rounding(region, differences).empty()) {
    return std::nullopt;
  }
  const double most = is_rounding || has_narrow_floats(memory.element) ? most_from_rounding
                                                                       : most_from_approximation;
  if (differences.exceeds(most)) {
    return fmt::format("it is more than {:g}% of the largest value in `{}`", 100 * most,
                       memory.name);
  }
  return std::nullopt;
}

/// For differences that the experiments and rounding explain between them.
Diagnosis Causes::credit(const Inquiry& inquiry, const Residue& differences) {
  Diagnosis diagnosis{.cause = Cause::rounding,
                      .mismatch = differences.mismatch().value_or(Mismatch{})};
  if (!inquiry.left.empty()) {
    diagnosis.details.emplace_back("the emulator's own result moves as far under other rounding");
    return diagnosis;
  }
  if (const Observation& last = inquiry.tried.back(); last.left.empty()) {
    diagnosis.cause = last.cause;
    diagnosis.details.push_back(fmt::format("{}, {}", last.change, last.effect));
    return diagnosis;
  }
  // It took several. The one that did most is named, unless one of them is not about rounding.
  std::uint64_t most = 0;
  for (const Observation& experiment : inquiry.tried) {
    const std::uint64_t ended = diagnosis.mismatch.count - element_count_of(experiment.left);
    if (ended != 0) {
      diagnosis.details.push_back(fmt::format("{}, {} in {}", experiment.change, experiment.effect,
                                              counted(ended, "element")));
    }
    if (ended >= most || experiment.cause == Cause::optimization) {
      most = ended;
      diagnosis.cause = experiment.cause;
    }
  }
  return diagnosis;
}

Diagnosis Causes::diagnose(std::size_t region, const Residue& differences) {
  const Inquiry inquiry = inquire(region, differences);
  const bool is_standard_rule = is_standard(setup_.uses[region].rule);
  const Residue unexplained =
      is_standard_rule ? sensitivity_.beyond_rounding(region, inquiry.left)
                             .joined_with(experiments_.surely_not_rounding(region, inquiry.left))
                       : inquiry.left;
  Diagnosis diagnosis;
  if (!unexplained.empty()) {
    diagnosis = undiagnosed(unexplained.mismatch().value_or(Mismatch{}));
    for (const Observation& experiment : inquiry.tried) {
      diagnosis.details.push_back(experiment.change + ", the difference remains");
    }
  } else {
    diagnosis = credit(inquiry, differences);
  }
  if (!inquiry.left.empty()) {
    diagnosis.details.insert(diagnosis.details.end(), inquiry.notes.begin(), inquiry.notes.end());
  }

  const bool is_rounding =
      diagnosis.cause != Cause::unknown && diagnosis.cause != Cause::optimization;
  if (is_rounding && is_standard_rule) {
    if (const std::optional<std::string> why = harm(region, differences, diagnosis.cause)) {
      diagnosis.details.push_back("that is an error, since " + *why);
    } else {
      diagnosis.severity = Severity::note;
      return diagnosis;
    }
  }
  diagnosis.help = help_for(diagnosis.cause);
  return diagnosis;
}

}  // namespace warpdiff::detail
