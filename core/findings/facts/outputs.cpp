#include "core/findings/facts/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace warpdiff::detail::inline core::fact {
namespace {

constexpr std::size_t most_described_sites = 4;

std::string text_of(const ScalarName& scalar) {
  return fmt::format("{}{}[{}]{}", scalar.is_shared ? "shared " : "", scalar.memory, scalar.element,
                     scalar.member);
}

const char* help_for(Cause cause) {
  switch (cause) {
    case Cause::host_branch:
      return "make both sides of `#ifdef __CUDA_ARCH__` compute the same, or clear "
             "Options::check_host_branches";
    case Cause::reference:
      return "look for a bug that both sides share, such as a sum in too narrow a type; if the "
             "difference is harmless, say so with Buffer::compare";
    case Cause::fma_contraction:
      return "nvcc fuses a * b + c into one operation with one rounding; where that matters, "
             "write __fmul_rn or fmaf, or build with --fmad=false";
    case Cause::flush_to_zero:
      return "build with --ftz=false, or scale the data away from subnormals";
    case Cause::fast_math:
      return "build without --use_fast_math, and call intrinsics such as __sinf only where "
             "their error is harmless";
    case Cause::math_library:
      return "the GPU's maths functions may be a few ULP off, so let no result hang on their "
             "last bits";
    case Cause::optimization:
      return "look for undefined behaviour, such as a cast that breaks aliasing rules, or for "
             "code that only a debug build has";
    case Cause::compilers:
      return "look for undefined or unspecified behaviour, such as an order of evaluation, and for "
             "code that only one compiler sees; if the difference is harmless, say so with "
             "Buffer::compare";
    case Cause::rounding:
      return "compute in a wider type, or in an order that cancels less";
    default:
      return "look for code that only one side compiles, or for a value that is never set; if "
             "the difference is harmless, say so with Buffer::compare";
  }
}

}  // namespace

Words OutputMismatch::words() const {
  std::string where = gpu.phrase();
  const char* source = "on the GPU";
  if (is_second_opinion) {
    where = "between the source and nvcc's PTX";
    source = "from the PTX";
  } else if (cause == Cause::host_branch) {
    where = "without __CUDA_ARCH__";
    source = "from the host branches";
  } else if (cause == Cause::reference) {
    where = "against the host reference";
    source = "from the reference";
  }
  Words words{.help = is_harmless ? "" : help_for(cause)};
  const auto values = [&](const ValuePair& pair) {
    return fmt::format("{}: {} {}, {} {}", text_of(pair.scalar), pair.first,
                       is_second_opinion ? "from the source" : "in the emulator", pair.second,
                       source);
  };
  words.message = fmt::format("{}, `{}` differs in {} of {}, first {}", where, first.scalar.memory,
                              differing_elements, counted(elements, "element"), values(first));
  if (worst) {
    words.details.push_back("worst " + values(*worst));
  }
  return words;
}

Words GpuRunsDisagree::words() const {
  return {fmt::format("the GPU's {} runs disagree with each other, first at {}: {} and {}", runs,
                      text_of(first.scalar), first.first, first.second)};
}

Words EvaluationOrder::words() const {
  return {
      .message =
          fmt::format("g++ and nvcc may evaluate the arguments at {}:{} in different orders, and "
                      "their results differ; nvcc's code was checked",
                      base_name(place.file), place.line),
      .details = in_source.empty() ? std::vector<std::string>()
                                   : std::vector{"in g++'s code: " + in_source},
      .help = "give each side effect a statement of its own, since C++ leaves their order open"};
}

Words MismatchDetail::words() const {
  const std::string error_since = "that is an error, since it ";
  switch (what) {
    case What::reads_clock:
      return {"the kernel reads the clock, which never runs the same twice"};
    case What::depends_on_atomic_order:
      return {
          "the result depends on the order of atomics: the emulator's own differs in the same way "
          "when its threads run in other orders"};
    case What::moves_under_other_rounding:
      return {"the emulator's own result moves as far under other rounding"};
    case What::unmoved_by_other_rounding:
      return {"no other rounding and no error of a maths function moves the result as far"};
    case What::gpu_equals_ptx:
      return {
          "the GPU's bits equal those of the emulator's run of the PTX, so the difference is "
          "between g++'s code and nvcc's"};
    case What::built_with_fast_math:
      return {"the PTX is built with fast math, and the source is not"};
    case What::host_branches_do_not_synchronise:
      return {
          "the host branches leave out the barriers or warp operations, and so may never be meant "
          "to run"};
    case What::reference_agrees_with_gpu:
      return {"the host reference agrees with the GPU"};
    case What::reference_agrees_with_emulator:
      return {"the host reference agrees with the emulator"};
    case What::reference_agrees_with_neither:
      return {"the host reference agrees with neither"};
    case What::reference_overflows:
      return {fmt::format("the reference's own value for {}, {:g}, is too large for its type",
                          text_of(scalar), number)};
    case What::no_emulated_writer:
      return {"no thread of the emulator wrote " + text_of(scalar)};
    case What::changes_integer:
      return {error_since + "changes an integer"};
    case What::not_finite:
      return {error_since + "makes the difference between a number and NaN or infinity"};
    case What::flushes_to_zero:
      return {error_since + "flushes a result to zero"};
    default:
      return {fmt::format("{}is more than {:g}% of the largest value in `{}`", error_since,
                          100 * number, scalar.memory)};
  }
}

Words ExperimentResult::words() const {
  switch (effect) {
    case Effect::ended:
      return {fmt::format("built {}, the GPU agrees with the emulator", variant)};
    case Effect::remains:
      return {fmt::format("built {}, the difference remains", variant)};
    default:
      return {fmt::format("a build {} could not be tried: {}", variant,
                          effect == Effect::not_run ? reason : "its launch did not complete")};
  }
}

Words RoundingRerun::words() const {
  const char* change = "with its maths functions off by no more than CUDA allows";
  if (cause == Cause::flush_to_zero) {
    change = "with subnormals kept, as with --ftz=false";
  } else if (cause == Cause::fma_contraction) {
    change = is_against_gpu ? "with products and sums fused, as ptxas may fuse them"
                            : "with fused multiply-adds split, as with --fmad=false";
  }
  return {fmt::format(
      "{}, {}{}", change,
      is_against_gpu ? "the emulator reaches the GPU's values" : "the source and the PTX agree",
      ended_elements ? " in " + counted(*ended_elements, "element") : "")};
}

Words GpuWriters::words() const {
  if (sites.empty()) {
    return {"no thread of the GPU wrote " + text_of(scalar)};
  }
  Words words;
  const std::size_t shown = std::min(sites.size(), most_described_sites);
  for (const Site& site : std::span(sites).first(shown)) {
    words.details.push_back(fmt::format(
        "on the GPU, {} was written by {}{}{}", text_of(scalar), performer_at_line(site.lowest),
        site.highest ? ", and by other threads up to " + performer_of(*site.highest) : "",
        site.writes > 1 ? fmt::format(" ({} in all)", counted(site.writes, "write")) : ""));
  }
  if (shown < sites.size()) {
    words.details.push_back("and at " + counted(sites.size() - shown, "more place"));
  }
  return words;
}

Words WrittenByOneSide::words() const {
  return {fmt::format("only the {} wrote {} of `{}`, first {} by {}", is_gpu ? "GPU" : "emulator",
                      counted(elements, "element"), first.memory, text_of(first),
                      performer_at_line(writer))};
}

Words WriteLogTruncated::words() const {
  return {fmt::format("the write log had room for {}, from {} on", counted(elements, "element"),
                      text_of(first))};
}

Words UnorderedGpuWrites::words() const {
  return {fmt::format(
      "on the GPU, {} of `{}` had several writers with nothing to order them, first {}: {}, and {}",
      counted(elements, "element"), first.memory, text_of(first), performer_at_line(one),
      performer_at_line(other))};
}

Words FirstDivergentWrite::words() const {
  const auto deed = [&](const std::optional<Side>& side) -> std::string {
    if (!side) {
      return "leaves it alone";
    }
    const char* verb = is_atomic ? "adds " : "writes ";
    return (side->value.empty() ? "updates it" : verb + side->value) + at_line(side->place);
  };
  return {
      fmt::format("the two runs of {} part ways at {}: on the GPU it {}, and in the emulator it {}",
                  performer_of(thread), text_of(scalar), deed(on_gpu), deed(emulated))};
}

Words WrongAtomicSum::words() const {
  const auto terms = [](const Side& side) {
    return fmt::format("{} whose exact sum is {:.9g}", counted(side.terms, "term"), side.sum);
  };
  return {fmt::format("{}, atomics add to {} {}, and in the emulator {}", gpu.phrase(),
                      text_of(scalar), terms(on_gpu), terms(emulated)),
          {"no other order or rounding moves the emulator's terms as far"},
          "look for code that only one side compiles"};
}

Words NoHostBranchResult::words() const {
  const std::string help = "Options::check_host_branches turns this check off";
  const auto not_run = [&](const std::string& reason) {
    return Words{"the host branches were not run: " + reason, {}, help};
  };
  switch (why) {
    case Why::variable_changed:
      return not_run(fmt::format("an earlier launch has changed `{}`", variable));
    case Why::uses_addresses:
      return not_run("memory holds the address of a device function or variable");
    case Why::too_much_memory:
      return not_run("the buffers take more than 1 GiB");
    case Why::may_wait:
      return not_run(
          "the kernel may wait on volatile memory or the clock, which a serial run cannot do");
    case Why::crashed:
      return {.message =
                  "the kernel's host branches crash or fail an assertion, and its device branches "
                  "do not",
              .help = help};
    default:
      return {.message = "the kernel's host branches did not end in time", .help = help};
  }
}

Words UnwrittenOutput::words() const {
  std::string list;
  for (const ElementRange& range : first_ranges) {
    list += list.empty() ? "" : ", ";
    list += range.first == range.last ? std::to_string(range.first)
                                      : fmt::format("{} to {}", range.first, range.last);
  }
  return {.message = fmt::format("{} of the {} of `{}` were never written: {}{}",
                                 unwritten_elements, counted(elements, "element"), memory, list,
                                 has_more_ranges ? " and more" : ""),
          .help = "round the grid up to cover the output, or mark the buffer partial()"};
}

Words GridTooSmall::words() const {
  return {.message = fmt::format("the grid is too small: with an {} of {} in place of {}, the "
                                 "launch would write all the rest",
                                 axis, blocks + 1, blocks),
          .help = "round the grid up, as in (n + threads - 1) / threads"};
}

Words UndefinedValueEffect::words() const {
  const std::string opening = "the value matters: another in its place changes ";
  switch (changes) {
    case Changes::ending:
      return {opening + "how the launch ends"};
    case Changes::output:
      return {fmt::format("{}`{}`", opening, text_of(element))};
    case Changes::addresses:
      return {opening + "the addresses that the kernel touches"};
    case Changes::is_used:
      return {
          "the value matters: it decides a branch or an address, or a result is computed from it"};
    case Changes::nothing_computed:
      return {"the unset part is at most copied, and nothing is computed from it"};
    case Changes::printing:
      return {opening + "what the kernel prints"};
    default:
      return {"other values in its place change no result and no address"};
  }
}

}  // namespace warpdiff::detail::inline core::fact
