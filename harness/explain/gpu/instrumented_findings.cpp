#include "harness/explain/gpu/instrumented_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/kinds.hpp"
#include "core/findings/phrases.hpp"
#include "harness/explain/gpu/instrumented_kernels.hpp"
#include "harness/explain/gpu/stopped_threads.hpp"

namespace warpdiff::detail {
namespace {

bool is_bad_access(const Diagnostic& finding) {
  return finding.kind == Kind::out_of_bounds || finding.kind == Kind::invalid_pointer ||
         finding.kind == Kind::misaligned;
}

/// Whether the emulator's finding is of the bad access that the GPU made.
bool tells_of(const Diagnostic& emulated, const Access& on_gpu) {
  if (!is_bad_access(emulated) || emulated.accesses.empty()) {
    return false;
  }
  const Access& access = emulated.accesses.front();
  return access.place.line == on_gpu.place.line && access.place.file == on_gpu.place.file &&
         (access.memory == on_gpu.memory || access.memory.empty() || on_gpu.memory.empty());
}

void report_bad_access(Diagnostic finding, const GpuOutcome& gpu, Findings& findings) {
  const Access access = finding.accesses.front();
  const auto is_same = [&](const Diagnostic& emulated) { return tells_of(emulated, access); };
  if (Diagnostic* same = findings.find(is_same)) {
    same->consequences.push_back({same->kind, std::move(finding.fact)});
    return;
  }
  if (std::ranges::any_of(findings.excused(), is_same)) {
    return;
  }
  // A bug that is known may well lead a thread astray, and so may the instrumented kernel's
  // stopping of one.
  if (const Diagnostic* culprit = findings.culprit();
      culprit != nullptr && culprit->severity == Severity::error) {
    findings.add_symptom(std::move(finding));
    return;
  }
  if (finding.count > 1) {
    finding.details.push_back(fmt::format("and {}", counted(finding.count - 1, "more thread")));
  }
  if (gpu.status != Status::completed) {
    finding.consequences.push_back({Kind::error_mismatch, "the emulator met no such fault"});
  }
  finding.help =
      "look for code that only nvcc compiles, such as inline PTX or a branch under `#ifndef "
      "WARPDIFF_EMULATOR`";
  findings.add(std::move(finding));
}

Diagnostic unchecked_note(const std::string& where, const std::string& what) {
  return {.kind = Kind::unsupported,
          .severity = Severity::note,
          .fact = fmt::format("{}, {}", where, what)};
}

/// Elsewhere the emulator has the same code, and either checks it or says that it cannot.
bool may_be_for_gpu_alone(const instrumentation::Gap& gap, const Image& image) {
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

/// None if the kernel cannot be instrumented, which has a note of its own.
std::vector<instrumentation::Gap> gaps_of(const Job& job) {
  try {
    return instrumented_kernel(job).code().gaps;
  } catch (const Error&) {
    return {};
  }
}

bool can_be_shaken_out(const Diagnostic& finding) {
  return finding.severity == Severity::error &&
         (finding.kind == Kind::data_race || finding.kind == Kind::uninitialized_read);
}

bool showed_unshaken(const Diagnostic& finding) {
  return std::ranges::any_of(finding.consequences, [](const Symptom& consequence) {
    return consequence.kind == Kind::output_mismatch;
  });
}

std::string shaking_sentence(const Job& job, const Shaking& shaking, const Diagnostic& finding) {
  const std::string runs = counted(shaking.runs, "shaken run");
  if (shaking.deviant_runs == 0) {
    return showed_unshaken(finding) ? fmt::format("the GPU's result was the same in {}", runs)
                                    : fmt::format("latent: not seen in {} on the GPU", runs);
  }
  const std::string example = shaking.difference.empty()
                                  ? "a thread faulted"
                                  : job.regions.at(shaking.region).name + shaking.difference;
  return fmt::format("reproduced on the GPU in {} of {}: {}", shaking.deviant_runs, runs, example);
}

}  // namespace

void report_bad_accesses(const Job& job, const GpuOutcome& gpu, const std::string& where,
                         Findings& findings) {
  const InstrumentedResult& instrumented = gpu.instrumented;
  for (Diagnostic& finding : findings_of_stops(job, instrumented.stops, where)) {
    if (is_bad_access(finding)) {
      report_bad_access(std::move(finding), gpu, findings);
    }
  }
  // A launch that fails has its finding, with the instrumented kernel or without.
  if (gpu.status == Status::completed && !instrumented.failure.empty()) {
    findings.add(unchecked_note(
        where,
        "addresses were not checked, for the witness could not run: " + instrumented.failure));
  }
}

void note_gaps(const Job& job, Findings& findings) {
  std::vector<instrumentation::Gap> gaps = gaps_of(job);
  if (std::ranges::none_of(findings.kept(), is_unexplained)) {
    std::erase_if(gaps, [&](const auto& gap) { return !may_be_for_gpu_alone(gap, *job.image); });
  }
  if (gaps.empty()) {
    return;
  }
  const std::vector<SourcePlace> places = places_of(gaps.front().lines, *job.image);
  findings.add(unchecked_note("on the GPU",
                              fmt::format("the addresses of {} were not checked, first `{}`{}",
                                          counted(gaps.size(), "instruction"), gaps.front().opcode,
                                          places.empty() ? "" : at_line(places.front()))));
}

void name_aborting_thread(const Job& job, const GpuOutcome& gpu, const std::string& where,
                          Findings& findings) {
  Diagnostic* origin = findings.find([](const Diagnostic& finding) {
    return finding.kind == Kind::assertion || finding.kind == Kind::error_mismatch;
  });
  if (gpu.status != Status::aborted || origin == nullptr) {
    return;
  }
  for (Diagnostic& stop : findings_of_stops(job, gpu.instrumented.stops, where)) {
    if (stop.kind == Kind::assertion) {
      origin->consequences.push_back({origin->kind, std::move(stop.fact)});
      if (origin->accesses.empty()) {
        origin->accesses = std::move(stop.accesses);
      }
      return;
    }
  }
}

bool calls_for_shaking(const Findings& findings) {
  // Excused ones count too, since tests that allow different things may share a recording.
  return std::ranges::any_of(findings.kept(), can_be_shaken_out) ||
         std::ranges::any_of(findings.excused(), can_be_shaken_out);
}

void report_shaking(const Job& job, const Shaking& shaking, Findings& findings) {
  if (shaking.runs == 0) {
    return;
  }
  // Nothing tells which of several bugs fired, so only the one that symptoms go to is told.
  Diagnostic* origin = findings.culprit();
  if (origin != nullptr && can_be_shaken_out(*origin) &&
      (origin->kind == Kind::data_race || shaking.deviant_runs > 0)) {
    origin->details.push_back(shaking_sentence(job, shaking, *origin));
  }
}

}  // namespace warpdiff::detail
