#pragma once

#include <string>
#include <vector>

#include <warpdiff/report.hpp>

// The journal writes the process's reports to WARPDIFF_REPORT_DIR, in one file for each test. See
// docs/reference/reports.md.

namespace warpdiff::detail::harness {

/// Adds a report to the running test's file. Call this once for each report that the user gets. A
/// failure to write is printed on stderr.
void publish(const Report& report);

/// Such as "Suite.Test". Empty outside a GoogleTest test.
std::string current_test_name();

/// Writes the running test's file a last time. This is also called at exit.
void finish_journal();

[[nodiscard]] bool reports_are_diverted();

/// While this object lives, the reports that its thread publishes are appended to `into`, and are
/// not written to the journal.
class ReportDiversion {
 public:
  explicit ReportDiversion(std::vector<Report>& into);
  ReportDiversion(const ReportDiversion&) = delete;
  ReportDiversion& operator=(const ReportDiversion&) = delete;
  ~ReportDiversion();

 private:
  std::vector<Report>* outer_;
};

}  // namespace warpdiff::detail::harness
