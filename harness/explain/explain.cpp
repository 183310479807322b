#include "harness/explain/explain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "harness/pipeline/instrumented_kernels.hpp"

namespace warpdiff::detail::harness {
namespace {

using Changes = fact::UndefinedValueEffect::Changes;
using Delays = device::InstrumentedKernel::Delays;

/// Together with the emulator's usual fill, these bytes give every type a zero, a large positive
/// value, a large negative value, and -1 or a NaN.
constexpr std::array<std::uint8_t, 3> other_memory_bytes{0x00, 0x7e, 0xff};
constexpr std::array<std::uint8_t, 3> other_lane_bytes{0x7e, poison_byte, 0xff};

constexpr std::array delays_in_turn = {Delays::by_thread, Delays::by_warp, Delays::by_block};

fact::UndefinedValueEffect difference_between(const emu::Trial& usual, const emu::Trial& trial,
                                              const Runs& runs) {
  if (trial.run.finished != usual.run.finished ||
      trial.run.behaviour.faulted != usual.run.behaviour.faulted) {
    return {Changes::ending};
  }
  for (std::size_t region = 0; region < runs.job.regions.size(); ++region) {
    if (runs.rule(region).method == Rule::Method::ignored) {
      continue;
    }
    if (const auto mismatch =
            compare_contents(usual.run.memory.bytes[region], trial.run.memory.bytes[region],
                             runs.element(region), compare::exact())) {
      return {Changes::output, {runs.job.regions[region].name, mismatch->first.element}};
    }
  }
  if (trial.footprint != usual.footprint) {
    return {Changes::addresses};
  }
  return {trial.run.printed != usual.run.printed ? Changes::printing : Changes::nothing};
}

/// Reruns the launch with other values in a memory's unwritten bytes. For Kind::warp_mask, it
/// varies instead the value that a shuffle reads from an absent lane.
fact::UndefinedValueEffect vary_undefined_value(const Runs& runs, const emu::Trial& usual,
                                                Kind kind, const std::string& memory) {
  const bool is_lane = kind == Kind::warp_mask;
  for (const std::uint8_t byte : is_lane ? other_lane_bytes : other_memory_bytes) {
    const emu::UndefinedFill fill =
        is_lane ? emu::UndefinedFill{.absent_lane = 0x0101010101010101 * std::uint64_t{byte}}
                : emu::UndefinedFill{.memory = memory, .byte = byte};
    fact::UndefinedValueEffect effect =
        difference_between(usual, runs.emulator->try_with({.fill = fill}), runs);
    if (effect.changes != Changes::nothing) {
      return effect;
    }
  }
  return {Changes::nothing};
}

/// What a checked run from PTX, which follows each unset bit, makes of the source's reads of one
/// memory. Nothing if that run does not settle it.
std::optional<Changes> judge_by_ptx(const emu::CheckedEmulation& ptx,
                                    const std::vector<Diagnostic>& from_source,
                                    const std::string& memory) {
  const auto reads_it = [&](const Diagnostic& finding) {
    return finding.kind == Kind::uninitialized_read && finding.accesses.front().memory == memory;
  };
  if (const auto use = std::ranges::find_if(ptx.findings, reads_it); use != ptx.findings.end()) {
    return use->severity == Severity::error ? std::optional(Changes::is_used) : std::nullopt;
  }
  // nvcc may drop a read of memory that is never written, so only parts of elements are excused.
  const bool reads_only_parts = std::ranges::all_of(from_source, [&](const Diagnostic& finding) {
    const auto* read = finding.fact.as<fact::UninitializedRead>();
    return read == nullptr || !reads_it(finding) || read->unwritten_byte.has_value();
  });
  return ptx.run.completed() && reads_only_parts ? std::optional(Changes::nothing_computed)
                                                 : std::nullopt;
}

/// Reading an undefined value is a bug only if the value matters. This reruns the launch with other
/// values in its place, and appends what changed.
void test_undefined_values(const Runs& runs, Explanation& explanation) {
  const Findings known = findings_so_far(runs, explanation);
  // One experiment answers for all the lines that read the same memory.
  std::set<std::pair<Kind, std::string>> sources;
  for (const std::vector<Diagnostic>* list : {&known.kept, &known.suppressed}) {
    for (const Diagnostic& finding : *list) {
      if (finding.severity == Severity::warning &&
          (finding.kind == Kind::warp_mask || finding.kind == Kind::uninitialized_read)) {
        sources.emplace(finding.kind, finding.accesses.front().memory);
      }
    }
  }
  if (sources.empty()) {
    return;
  }
  const emu::Trial usual = runs.emulator->try_with({});
  std::optional<emu::CheckedEmulation> ptx;
  if (runs.second_opinion && sources.begin()->first == Kind::uninitialized_read) {
    ptx = check_from_ptx(runs.plan);
  }
  for (const auto& [kind, memory] : sources) {
    fact::UndefinedValueEffect effect = vary_undefined_value(runs, usual, kind, memory);
    const std::optional<Changes> by_ptx = ptx && kind == Kind::uninitialized_read
                                              ? judge_by_ptx(*ptx, runs.findings, memory)
                                              : std::nullopt;
    if (by_ptx && effect.matters() != (by_ptx == Changes::is_used)) {
      effect = {*by_ptx};
    }
    explanation.findings.push_back(
        {.kind = kind, .severity = Severity::note, .fact = effect, .memory = memory});
  }
}

/// Whether the instruction's file has code that the emulator does not compile. In any other file
/// the emulator runs the same code, and either checks the instruction or says that it cannot.
bool may_be_for_gpu_alone(const device::instrumentation::Gap& gap, const Image& image) {
  const auto tells_sides_apart = [](const std::string& line) {
    return line.find("WARPDIFF_EMULATOR") != std::string::npos;
  };
  return std::ranges::any_of(places_of(gap.lines, image), [&](const SourcePlace& place) {
    const auto source = image.sources.find(place.file);
    return source != image.sources.end() && std::ranges::any_of(source->second, tells_sides_apart);
  });
}

bool is_unexplained(const Diagnostic& finding) {
  return finding.kind == Kind::error_mismatch ||
         (finding.kind == Kind::output_mismatch && finding.cause == Cause::unknown);
}

/// Notes the instructions that could not be instrumented, if the emulator may not have checked them
/// either, or if they might account for a finding that has no explanation.
std::optional<Diagnostic> note_unchecked_instructions(const Job& job, const Findings& known) {
  std::vector<device::instrumentation::Gap> gaps;
  try {
    gaps = instrumented_kernel(job).code().gaps;
  } catch (const Error&) {
    return std::nullopt;  // fact::InstrumentedRunFailed reports this.
  }
  if (std::ranges::none_of(known.kept, is_unexplained)) {
    std::erase_if(gaps, [&](const auto& gap) { return !may_be_for_gpu_alone(gap, *job.image); });
  }
  if (gaps.empty()) {
    return std::nullopt;
  }
  const std::vector<SourcePlace> places = places_of(gaps.front().lines, *job.image);
  return Diagnostic{
      .kind = Kind::unsupported,
      .severity = Severity::note,
      .fact = fact::UncheckedInstructions{gaps.size(), gaps.front().opcode,
                                          places.empty() ? SourcePlace{} : places.front()}};
}

/// Adds a delayed run to the counts. The run deviates if it failed, or if its result differs from
/// `usual`.
void count_run(device::Shaking& shaking, const device::InstrumentedKernel::Run& run,
               const Runs& runs, const Memory& usual) {
  ++shaking.runs;
  if (run.faulted || !run.stops.empty()) {
    ++shaking.deviant_runs;
    return;
  }
  for (std::size_t region = 0; run.result && region < usual.size(); ++region) {
    const std::optional<Mismatch> mismatch =
        runs.compare(region, usual[region], (*run.result)[region]);
    if (!mismatch) {
      continue;
    }
    if (shaking.deviant_runs++ == 0) {
      const Difference& first = mismatch->first;
      shaking.region = region;
      // Recordings store this phrase as text.
      shaking.difference = fmt::format("[{}]{} was {} in place of {}", first.element, first.member,
                                       first.right, first.left);
    }
    return;
  }
}

/// Runs the instrumented kernel with random delays, Options::shaken_runs times. It stops at the
/// first run that fails, since the GPU worker process must be restarted after each failure.
device::Shaking inject_delays(const Runs& runs, const device::GpuOutcome& plain) {
  device::Shaking shaking;
  if (plain.status != Status::completed || !plain.instrumented.failure.empty() ||
      !plain.instrumented.stops.empty()) {
    return shaking;
  }
  constexpr int run_bits = 32;
  const Options& options = runs.plan.options;
  while (shaking.runs < options.shaken_runs) {
    const auto turn = static_cast<std::uint64_t>(shaking.runs);
    const device::InstrumentedKernel::Run run =
        instrumented_kernel(runs.job).run(*runs.plan.gpu, runs.job,
                                          {.delays = delays_in_turn[turn % delays_in_turn.size()],
                                           .seed = options.seed ^ (turn << run_bits),
                                           .timeout = options.timeout});
    if (run.result || run.faulted) {
      count_run(shaking, run, runs, plain.results.front());
    }
    if (!run.result) {
      break;
    }
  }
  return shaking;
}

bool delays_may_expose(const Diagnostic& finding) {
  return finding.severity == Severity::error &&
         (finding.kind == Kind::data_race || finding.kind == Kind::uninitialized_read);
}

/// Tries to make a race or an uninitialised read show on the GPU. This adds a detail to that
/// finding, and never a finding of its own.
void try_to_reproduce(const Runs& runs, const device::GpuOutcome& gpu, const Findings& known,
                      Explanation& explanation) {
  device::Shaking& shaking = explanation.instrumented.shaking;
  // Suppressed findings count too, since tests with different suppressions may share a recording.
  if (runs.plan.has_live_gpu() && (std::ranges::any_of(known.kept, delays_may_expose) ||
                                   std::ranges::any_of(known.suppressed, delays_may_expose))) {
    shaking = inject_delays(runs, gpu);
  }
  // The runs do not show which of several bugs fired, so the detail goes to the primary finding.
  const Diagnostic* primary = known.primary();
  if (shaking.runs == 0 || primary == nullptr || !delays_may_expose(*primary) ||
      (primary->kind != Kind::data_race && shaking.deviant_runs == 0)) {
    return;
  }
  fact::DelayedRuns result{shaking.runs, shaking.deviant_runs, primary->has(Kind::output_mismatch)};
  if (!shaking.difference.empty()) {
    result.example = runs.job.regions.at(shaking.region).name + shaking.difference;
  }
  explanation.findings.push_back({.severity = Severity::note, .fact = result});
}

}  // namespace

Findings findings_so_far(const Runs& runs, const Explanation& explanation) {
  return merge_and_suppress(explanation.findings, runs.plan.suppressions);
}

Explanation explain(const Runs& runs, const Comparison& comparison) {
  Explanation explanation{comparison.findings,
                          runs.gpu ? runs.gpu->instrumented : device::InstrumentedResult{}};
  if (runs.plan.request.is_checked && runs.emulation.finished) {
    test_undefined_values(runs, explanation);
    if (runs.emulation.completed() && !runs.emulator->is_fast() && !runs.emulation.is_sample &&
        findings_so_far(runs, explanation).primary() == nullptr) {
      if (std::optional<Diagnostic> reset = find_unordered_reset(runs)) {
        explanation.findings.push_back(*std::move(reset));
      }
    }
    explain_outputs(runs, comparison, explanation);
  }
  if (runs.gpu && !runs.ran_on_gpu_alone()) {
    const Findings known = findings_so_far(runs, explanation);
    if (std::optional<Diagnostic> note = note_unchecked_instructions(runs.job, known)) {
      explanation.findings.push_back(*std::move(note));
    }
    try_to_reproduce(runs, *runs.gpu, known, explanation);
  }
  return explanation;
}

}  // namespace warpdiff::detail::harness
