#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <warpdiff/options.hpp>

#include "core/findings/facts/gpu.hpp"
#include "harness/report/suppressions.hpp"

// Policy turns the raw findings of the earlier stages into those that the user sees. It is the only
// place that suppresses a finding, merges one into another, or changes a severity.

namespace warpdiff::detail::harness {

struct Runs;

/// A launch's findings after merging and suppression.
struct Findings {
  std::vector<Diagnostic> kept;
  std::vector<Diagnostic> suppressed;

  /// The kept error or time-out that best explains what else went wrong, or null. Symptoms, such as
  /// a wrong output, are merged into this finding.
  [[nodiscard]] const Diagnostic* primary() const;
  /// Whether an error of this kind was suppressed in the named memory.
  [[nodiscard]] bool has_suppressed_error(Kind kind, const std::string& memory) const;
};

/// Merges the raw findings so that one bug is one finding, and sets aside those that are
/// suppressed. It has no side effects, so a stage may call it on the findings so far, to skip a
/// pointless run.
Findings merge_and_suppress(std::vector<Diagnostic> raw, std::span<const Suppression> suppressions);

/// The policy stage: merges and suppresses, reports what was left unchecked, and settles
/// severities.
Findings apply_policy(std::vector<Diagnostic> raw, const Runs& runs);

bool is_suppressed(const Diagnostic& finding, std::span<const Suppression> suppressions);

/// Makes a warning an error, if Options::warnings_fail asks for that.
void settle_severity(Diagnostic& finding, const Options& options);

/// The warning for a missing GPU or recording, or the note for a GPU that had to be left out.
/// Nothing if the options require neither.
std::optional<Diagnostic> warning_for(const fact::NoGpu& no_gpu);

}  // namespace warpdiff::detail::harness
