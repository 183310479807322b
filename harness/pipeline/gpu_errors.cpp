#include "harness/pipeline/gpu_errors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/findings/phrases.hpp"
#include "harness/explain/gpu/instrumented_findings.hpp"

namespace warpdiff::detail {
namespace {

/// Whether a finding of this kind is known to end a launch in this way on a GPU.
bool accounts_for(Kind kind, Status status) {
  switch (kind) {
    case Kind::invalid_launch:
      return status == Status::invalid_launch;
    case Kind::assertion:
      return status == Status::aborted;
    case Kind::misaligned:
      return status == Status::misaligned_address;
    case Kind::out_of_bounds:
    case Kind::invalid_pointer:
    case Kind::stack_overflow:
      return status != Status::completed && status != Status::invalid_launch &&
             status != Status::timed_out;
    case Kind::warp_mask:
    case Kind::barrier_divergence:
      return status == Status::illegal_instruction || status == Status::timed_out;
    case Kind::deadlock:
    case Kind::timeout:
      return status == Status::timed_out;
    default:
      return false;
  }
}

void diff_completion(const std::string& where, Findings& findings) {
  Diagnostic* culprit = findings.culprit();
  if (culprit == nullptr) {
    return;
  }
  const Kind kind = culprit->kind;
  if (kind == Kind::timeout || kind == Kind::deadlock) {
    culprit->consequences.push_back(
        {kind,
         where +
             ", the launch ended: it is faster, and nvcc may delete a loop that has no effect"});
  } else if (kind == Kind::assertion || kind == Kind::invalid_launch) {
    culprit->consequences.push_back({Kind::error_mismatch, where + ", the launch raised no error"});
  } else if (accounts_for(kind, Status::misaligned_address)) {
    culprit->consequences.push_back({kind, where + ", the launch raised no error"});
  }
}

void diff_failure(const GpuOutcome& gpu, const std::string& where, Findings& findings) {
  const auto explains = [&](const Diagnostic& finding) {
    return (finding.severity == Severity::error || finding.kind == Kind::timeout) &&
           accounts_for(finding.kind, gpu.status);
  };
  Diagnostic symptom{.kind = Kind::error_mismatch,
                     .fact = fmt::format("{}, the launch failed with {} ({})", where,
                                         gpu.error_name, gpu.error_code),
                     .details = {"the emulator found nothing to account for that"},
                     .help =
                         "look for code that only nvcc compiles, such as inline PTX or a branch "
                         "under `#ifndef WARPDIFF_EMULATOR`"};
  if (gpu.status == Status::timed_out) {
    symptom.kind = Kind::timeout;
    symptom.severity = Severity::warning;
    symptom.fact = where + ", the launch did not end in time, and was killed";
  } else if (gpu.status == Status::invalid_launch) {
    symptom.kind = Kind::invalid_launch;
  }
  if (gpu.status != Status::timed_out && std::ranges::any_of(findings.excused(), explains)) {
    findings.add({.kind = Kind::unsupported,
                  .severity = Severity::warning,
                  .fact = render(symptom).message + ", so no output was compared",
                  .details = {"a finding that was allowed may account for the failure"}});
    return;
  }
  const auto origin = std::ranges::find_if(findings.kept(), explains);
  const Diagnostic* culprit = findings.culprit();
  if (origin != findings.kept().end()) {
    symptom.kind = origin->kind;
  } else if (culprit != nullptr && culprit->severity != Severity::error) {
    findings.add(std::move(symptom));  // A time-out in the emulator must not hide a fault.
    return;
  }
  findings.add_symptom(std::move(symptom));
}

Diagnostic guard_finding(const Region& region, const GuardDamage& damage,
                         const std::string& where) {
  const auto element_bytes = static_cast<std::int64_t>(region.element.size);
  const std::int64_t element =
      (damage.offset < 0 ? damage.offset - element_bytes + 1 : damage.offset) / element_bytes;
  return {.kind = Kind::out_of_bounds,
          .fact = fmt::format("{}, {} outside `{}` changed, the nearest in element {}", where,
                              counted(damage.changed_bytes, "byte"), region.name, element),
          .details = {"the hardware raised no error, and the emulator made no such write"},
          .help = "look for code that only nvcc compiles"};
}

}  // namespace

void diff_errors(const Job& job, const GpuOutcome& gpu, const std::string& where,
                 Findings& findings) {
  report_bad_accesses(job, gpu, where, findings);
  if (gpu.status == Status::completed) {
    diff_completion(where, findings);
  } else {
    diff_failure(gpu, where, findings);
    name_aborting_thread(job, gpu, where, findings);
  }
  for (const GuardDamage& damage : gpu.guard_damage) {
    const Region& region = job.regions.at(damage.region);
    if (findings.has_excused(Kind::out_of_bounds, region.name)) {
      continue;
    }
    Diagnostic finding = guard_finding(region, damage, where);
    const Diagnostic* culprit = findings.culprit();
    if (culprit != nullptr && culprit->severity == Severity::error && !culprit->accesses.empty()) {
      findings.add_symptom(std::move(finding));
    } else {
      findings.add(std::move(finding), region.name);
    }
  }
}

}  // namespace warpdiff::detail
