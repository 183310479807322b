// Linked into the case programs. It fails any test in which the instrumented kernel, with no
// delays, could not run a clean launch, or gave other results than the original kernel for one that
// is deterministic.

#include <gmock/gmock.h>

#include <optional>
#include <vector>

#include "core/findings/facts/gpu.hpp"
#include "core/findings/report_data.hpp"
#include "harness/report/journal.hpp"

namespace cases {
namespace {

class InstrumentationAudit final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { diversion_.emplace(reports_); }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    diversion_.reset();
    for (const warpdiff::Report& report : reports_) {
      for (const warpdiff::detail::Diagnostic& finding : report.detail_data().findings) {
        namespace fact = warpdiff::detail::fact;
        const bool is_about_instrumentation = finding.fact.is<fact::InstrumentedRunFailed>() ||
                                              finding.fact.is<fact::InstrumentedRunDiffers>();
        EXPECT_FALSE(report.clean() && is_about_instrumentation) << report;
      }
    }
    reports_.clear();
  }

  std::vector<warpdiff::Report> reports_;
  std::optional<warpdiff::detail::harness::ReportDiversion> diversion_;
};

bool start_audit() noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): no test has begun that could report it.
  testing::UnitTest::GetInstance()->listeners().Append(new InstrumentationAudit);
  return true;
}

[[maybe_unused]] const bool is_auditing = start_audit();

}  // namespace
}  // namespace cases
