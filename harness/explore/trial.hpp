#pragma once

#include <warpdiff/detail/exploration.hpp>

#include "core/findings/report_data.hpp"
#include "harness/explore/chooser.hpp"

namespace warpdiff::detail {

/// One case, and what came of running the test's body on it.
struct CaseTrial {
  Choices choices;
  /// All of the body's reports in one, with a finding for an expectation that failed.
  ReportData report;
  /// The body gave no report, or observed code that launched nothing. That is no pass.
  bool is_idle = false;

  [[nodiscard]] Verdict verdict() const { return verdict_of(report.findings); }
  /// The finding that decides the verdict, which must not be clean.
  [[nodiscard]] Diagnostic& culprit();
  /// Whether it has a finding of that kind and severity; for an assertion, at that place.
  [[nodiscard]] bool fails_with(const Diagnostic& failure) const;
};

/// Throws Error, naming the case, if the body misuses warpdiff.
CaseTrial run_trial(const CaseBody& body, const Options& options, Chooser& chooser);
CaseTrial run_trial(const CaseBody& body, const Options& options, const Case& given);

/// Adds the launches and findings of a later report.
void append_report(ReportData& whole, const ReportData& part);
/// Whether a finding tells of a missing GPU or recording, and so not of the case.
bool is_about_gpu(const Diagnostic& finding);

}  // namespace warpdiff::detail
