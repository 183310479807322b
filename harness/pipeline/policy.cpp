#include "harness/pipeline/policy.hpp"

#include "core/findings/facts/common.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/findings/pictures.hpp"
#include "core/findings/report_data.hpp"

namespace warpdiff::detail {
namespace {

/// How well a finding explains what went wrong on the GPU; 0 is not at all.
int weight_of(const Diagnostic& finding) {
  if (finding.kind == Kind::timeout) {
    return finding.severity == Severity::note ? 0 : 1;
  }
  if (finding.severity != Severity::error) {
    return 0;
  }
  switch (finding.kind) {
    case Kind::output_mismatch:
    case Kind::gpu_nondeterminism:
    case Kind::error_mismatch:
      return 0;
    case Kind::data_race:
    case Kind::uninitialized_read:
    case Kind::undefined_arithmetic:
      return 2;
    default:
      return 3;
  }
}

bool same_line(const Access& first, const Access& second) {
  return first.place.line == second.place.line && first.place.file == second.place.file;
}

bool echoes(const Diagnostic& echo, const Diagnostic& origin) {
  if (&echo == &origin || origin.severity != Severity::error || echo.severity == Severity::error ||
      echo.accesses.empty()) {
    return false;
  }
  const Access& own = echo.accesses.front();
  const auto at_same_line = [&](const Access& other) { return same_line(own, other); };
  switch (echo.kind) {
    case Kind::uninitialized_read:
      if (origin.cause == Cause::uninitialized_pointer) {
        return true;
      }
      // The write that it races with came second.
      return origin.kind == Kind::data_race && origin.accesses.front().memory == own.memory &&
             std::ranges::any_of(origin.accesses, at_same_line);
    case Kind::undefined_arithmetic:
      return origin.kind == Kind::out_of_bounds && origin.cause != Cause::none &&
             at_same_line(origin.accesses.back());
    case Kind::warp_mask:
      return origin.kind == Kind::warp_mask && std::ranges::any_of(origin.accesses, at_same_line);
    default:
      return false;
  }
}

}  // namespace

bool is_suppressed(const Diagnostic& finding, std::span<const Suppression> suppressions) {
  return Findings(suppressions).allows(finding, finding.memory);
}

void settle_severity(Diagnostic& finding, const Options& options) {
  if (options.warnings_fail && finding.severity == Severity::warning &&
      !is_inconclusive(finding.kind)) {
    finding.severity = Severity::error;
  }
}

bool Findings::allows(const Diagnostic& finding, const std::string& memory) const {
  Diagnostic subject{.kind = finding.kind, .accesses = finding.accesses};
  subject.accesses.push_back({.memory = memory});
  return std::ranges::any_of(
      suppressions_, [&](const Suppression& suppression) { return matches(suppression, subject); });
}

void Findings::add(Diagnostic finding, const std::string& memory) {
  (allows(finding, memory) ? excused_ : kept_).push_back(std::move(finding));
}

void Findings::add(std::vector<Diagnostic> findings) {
  for (Diagnostic& finding : findings) {
    add(std::move(finding));
  }
}

void Findings::add_symptom(Diagnostic symptom, const std::string& memory) {
  if (Diagnostic* origin = culprit()) {
    origin->consequences.push_back({symptom.kind, std::move(symptom.fact)});
    std::ranges::move(symptom.consequences, std::back_inserter(origin->consequences));
    add_pictures(*origin, pictures_of(symptom));
  } else {
    add(std::move(symptom), memory);
  }
}

Diagnostic* Findings::culprit() {
  const auto best = std::ranges::max_element(kept_, {}, weight_of);
  return best != kept_.end() && weight_of(*best) != 0 ? &*best : nullptr;
}

Diagnostic* Findings::find(const std::function<bool(const Diagnostic&)>& fits) {
  const auto found = std::ranges::find_if(kept_, fits);
  return found != kept_.end() ? &*found : nullptr;
}

bool Findings::has_excused(Kind kind, const std::string& memory) const {
  return std::ranges::any_of(excused_, [&](const Diagnostic& finding) {
    return finding.kind == kind && finding.severity == Severity::error &&
           !finding.accesses.empty() && finding.accesses.front().memory == memory;
  });
}

void Findings::fold_echoes(std::vector<Diagnostic>& findings) const {
  for (auto echo = findings.begin(); echo != findings.end();) {
    const auto origin = std::ranges::find_if(findings, [&](const Diagnostic& other) {
      return echoes(*echo, other) && !allows(other, {});
    });
    if (origin == findings.end()) {
      ++echo;
      continue;
    }
    origin->consequences.push_back({echo->kind, fact::InEmulator{echo->fact}});
    echo = findings.erase(echo);
  }
}

}  // namespace warpdiff::detail
