#pragma once

#include <string>
#include <vector>

#include <warpdiff/report.hpp>

// The process's reports go to WARPDIFF_REPORT_DIR, a file for each test. docs/reports.md has more.

namespace warpdiff::detail {

/// Call this once for each report that the user gets. A failure to write is told on stderr.
void publish(const Report& report);

/// Such as "Suite.Test". Empty outside a GoogleTest test.
std::string current_test_name();

/// Writes the last counts. Exit does this too.
void finish_journal();

[[nodiscard]] bool reports_are_diverted();

/// While one lives, what its thread publishes is appended to `into` and goes nowhere else.
class ReportDiversion {
 public:
  explicit ReportDiversion(std::vector<Report>& into);
  ReportDiversion(const ReportDiversion&) = delete;
  ReportDiversion& operator=(const ReportDiversion&) = delete;
  ~ReportDiversion();

 private:
  std::vector<Report>* outer_;
};

}  // namespace warpdiff::detail
