#pragma once

#include <chrono>
#include <functional>
#include <warpdiff/detail/exploration.hpp>
#include "core/findings/report_data.hpp"
#include "harness/explore/chooser.hpp"

namespace warpdiff::detail::harness {

/// One case, and the result of running the test's body on it.
struct CaseTrial {
  Choices choices;
  /// All of the body's reports merged into one, with a further finding if an expectation failed.
  ReportData report;
  /// The body made no report, or observed code that launched no kernel. Such a case does not count
  /// as passed.
  bool is_idle = false;

  [[nodiscard]] Verdict verdict() const { return verdict_of(report.findings); }
  /// The finding that decides the verdict. Call this only if the verdict is not clean.
  [[nodiscard]] Diagnostic& deciding_finding();
  /// Whether the trial has a finding of the same kind and severity as `failure`. An assertion must
  /// also be at the same line.
  [[nodiscard]] bool fails_with(const Diagnostic& failure) const;
};

/// Throws Error, naming the case, if the body misuses warpdiff.
CaseTrial run_trial(const CaseBody& body, const Options& options, Chooser& chooser);
CaseTrial run_trial(const CaseBody& body, const Options& options, const Case& given);

/// Adds the launches and findings of a later report.
void append_report(ReportData& whole, const ReportData& part);
/// Whether a finding is about a missing GPU or recording, and so says nothing about the case.
bool is_about_gpu(const Diagnostic& finding);

using Deadline = std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

struct Shrunk {
  CaseTrial trial;
  /// True if no simpler case fails in the same way, and false if time ran out first.
  bool is_smallest = false;
};

/// Looks for the simplest case that has the same kind of failure.
Shrunk shrink(CaseTrial failing, const std::function<CaseTrial(const Case&)>& run,
              Deadline deadline);

}  // namespace warpdiff::detail::harness
