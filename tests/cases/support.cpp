// The helpers that look at a finding's typed facts. The headers of those need C++20, and the kernel
// tests are C++17, like most users' code.

#include "support.hpp"

#include "core/findings/facts/gpu.hpp"
#include "core/findings/facts/kernel_memory.hpp"
#include "core/findings/report_data.hpp"

namespace cases {

namespace detail = warpdiff::detail;

bool compared_a_gpu(const warpdiff::Report& report) {
  return report.detail_data().gpu.source != detail::GpuSource::none;
}

warpdiff::Finding only_bad_access(const warpdiff::Report& report, warpdiff::Kind kind) {
  warpdiff::Finding finding = only_error(report, kind);
  if (compared_a_gpu(report)) {
    const warpdiff::Access& emulated = finding.accesses.at(0);
    const auto agrees = [&](const detail::Symptom& symptom) {
      const auto* seen = symptom.fact.as<detail::fact::GpuBadAccess>();
      return seen != nullptr && seen->access.memory == emulated.memory &&
             seen->access.place.file == emulated.place.file &&
             seen->access.place.line == emulated.place.line;
    };
    EXPECT_TRUE(std::ranges::any_of(finding.detail_diagnostic->consequences, agrees)) << report;
  }
  return finding;
}

bool instrumentation_changed_a_result(const warpdiff::Report& report) {
  return std::ranges::any_of(report.detail_data().findings, [](const detail::Diagnostic& finding) {
    return finding.find<detail::fact::InstrumentedRunDiffers>() != nullptr;
  });
}

bool lacks_acquire_fence(const warpdiff::Finding& finding) {
  const auto* race = finding.detail_diagnostic->fact.as<detail::fact::DataRace>();
  return race != nullptr && race->flaw == detail::fact::DataRace::Flaw::no_acquire_fence;
}

}  // namespace cases
