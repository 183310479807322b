#pragma once

// What the case tests have in common.

#include <gmock/gmock.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include <warpdiff/gtest.hpp>

namespace cases {

/// The report's one error. Throws, which fails the test, unless there is exactly one, of this kind.
inline warpdiff::Finding only_error(const warpdiff::Report& report, warpdiff::Kind kind) {
  const std::vector<warpdiff::Finding>& findings = report.findings();
  const auto errors = std::count_if(findings.begin(), findings.end(), [](const auto& finding) {
    return finding.severity == warpdiff::Severity::error;
  });
  if (errors != 1 || findings.front().kind != kind) {
    throw std::runtime_error("expected one error, " + to_string(kind) + ", in:\n" + report.text());
  }
  return findings.front();
}

/// Clean, and without so much as a note.
inline ::testing::AssertionResult has_no_findings(const warpdiff::Report& report) {
  return ::testing::AssertionResult(report.clean() && report.findings().empty()) << report.text();
}

/// Matches an Access whose source line holds the text.
inline ::testing::Matcher<const warpdiff::Access&> at_line_with(const std::string& text) {
  return ::testing::Field(&warpdiff::Access::place, ::testing::Field(&warpdiff::SourcePlace::text,
                                                                     ::testing::HasSubstr(text)));
}

/// All that a finding's consequences say, one to a line.
inline std::string consequences_of(const warpdiff::Finding& finding) {
  std::string text;
  for (const warpdiff::Consequence& consequence : finding.consequences) {
    text += consequence.message + "\n";
  }
  return text;
}

bool compared_a_gpu(const warpdiff::Report& report);

/// Like only_error. If a GPU was compared, the instrumented kernel must have seen the bad access at
/// the same line and in the same memory as the emulator did.
warpdiff::Finding only_bad_access(const warpdiff::Report& report, warpdiff::Kind kind);

bool instrumentation_changed_a_result(const warpdiff::Report& report);

/// Whether the finding is a race that an acquire fence would cure.
bool lacks_acquire_fence(const warpdiff::Finding& finding);

}  // namespace cases
