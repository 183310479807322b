#include "harness/pipeline/findings.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/model/pictures.hpp"
#include "core/model/report_data.hpp"

namespace warpdiff::detail {
namespace {

/// How well a finding explains what went wrong on the GPU; 0 is not at all.
int weight_of(const Finding& finding) {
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

bool echoes(const Finding& echo, const Finding& origin) {
  if (&echo == &origin || origin.severity != Severity::error || echo.severity == Severity::error ||
      echo.accesses.empty()) {
    return false;
  }
  const Access& own = echo.accesses.front();
  const auto at_same_line = [&](const Access& other) { return same_line(own, other); };
  switch (echo.kind) {
    case Kind::uninitialized_read:
      if (origin.cause == "uninitialized_pointer") {
        return true;
      }
      // The write that it races with came second.
      return origin.kind == Kind::data_race && origin.accesses.front().memory == own.memory &&
             std::ranges::any_of(origin.accesses, at_same_line);
    case Kind::undefined_arithmetic:
      return origin.kind == Kind::out_of_bounds && !origin.cause.empty() &&
             at_same_line(origin.accesses.back());
    case Kind::warp_mask:
      return origin.kind == Kind::warp_mask && std::ranges::any_of(origin.accesses, at_same_line);
    default:
      return false;
  }
}

}  // namespace

void settle_severity(Finding& finding, const Options& options) {
  if (options.warnings_fail && finding.severity == Severity::warning &&
      !is_inconclusive(finding.kind)) {
    finding.severity = Severity::error;
  }
}

bool Findings::allows(const Finding& finding, const std::string& memory) const {
  Finding subject{.kind = finding.kind, .accesses = finding.accesses};
  subject.accesses.push_back({.memory = memory});
  return std::ranges::any_of(
      suppressions_, [&](const Suppression& suppression) { return matches(suppression, subject); });
}

void Findings::add(Finding finding, const std::string& memory) {
  (allows(finding, memory) ? excused_ : kept_).push_back(std::move(finding));
}

void Findings::add(std::vector<Finding> findings) {
  for (Finding& finding : findings) {
    add(std::move(finding));
  }
}

void Findings::add_symptom(Finding symptom, const std::string& memory) {
  if (Finding* origin = culprit()) {
    origin->consequences.push_back({symptom.kind, std::move(symptom.message)});
    std::ranges::move(symptom.consequences, std::back_inserter(origin->consequences));
    add_pictures(*origin, pictures_of(symptom));
  } else {
    add(std::move(symptom), memory);
  }
}

Finding* Findings::culprit() {
  const auto best = std::ranges::max_element(kept_, {}, weight_of);
  return best != kept_.end() && weight_of(*best) != 0 ? &*best : nullptr;
}

Finding* Findings::find(const std::function<bool(const Finding&)>& fits) {
  const auto found = std::ranges::find_if(kept_, fits);
  return found != kept_.end() ? &*found : nullptr;
}

bool Findings::has_excused(Kind kind, const std::string& memory) const {
  return std::ranges::any_of(excused_, [&](const Finding& finding) {
    return finding.kind == kind && finding.severity == Severity::error &&
           !finding.accesses.empty() && finding.accesses.front().memory == memory;
  });
}

void Findings::fold_echoes(std::vector<Finding>& findings) const {
  for (auto echo = findings.begin(); echo != findings.end();) {
    const auto origin = std::ranges::find_if(
        findings, [&](const Finding& other) { return echoes(*echo, other) && !allows(other, {}); });
    if (origin == findings.end()) {
      ++echo;
      continue;
    }
    origin->consequences.push_back({echo->kind, "in the emulator, " + echo->message});
    echo = findings.erase(echo);
  }
}

}  // namespace warpdiff::detail
