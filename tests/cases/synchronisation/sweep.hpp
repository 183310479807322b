#pragma once

// Runs a case under many seeds, schedules and worker counts.

#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "../accesses.hpp"

namespace cases {

/// Makes its buffers, launches, checks what it expects, and gives the report.
using Scenario = std::function<warpdiff::Report(warpdiff::Harness&)>;

inline constexpr std::array schedules{warpdiff::Schedule::forward, warpdiff::Schedule::reverse,
                                      warpdiff::Schedule::random, warpdiff::Schedule::preemptive};

inline warpdiff::Options without_gpu() {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  return options;
}

/// Holds a scenario to its expectations with the GPU, if `options` allows one, and then on the
/// emulator alone for 20 seeds, where 1 and 4 workers must give the same report.
inline void sweep(const Scenario& scenario, warpdiff::Options options = {}) {
  const auto run = [&] {
    warpdiff::Harness harness(options);
    return scenario(harness).text();
  };
  if (options.gpu != warpdiff::GpuMode::off) {
    run();
  }
  options.gpu = warpdiff::GpuMode::off;
  for (options.seed = 0; options.seed < 20 && !::testing::Test::HasFailure(); ++options.seed) {
    SCOPED_TRACE("seed " + std::to_string(options.seed));
    options.schedule = schedules[options.seed % schedules.size()];
    options.workers = 1;
    const std::string serial = run();
    options.workers = 4;
    EXPECT_EQ(run(), serial);
  }
}

/// Matches an Access by its operation and by text on its source line.
inline ::testing::Matcher<const warpdiff::Access&> access(warpdiff::Operation operation,
                                                          const std::string& text) {
  return ::testing::AllOf(::testing::Field(&warpdiff::Access::operation, operation),
                          at_line_with(text));
}

/// "tile[3]", for the element that an access touches.
inline std::string element_of(const warpdiff::Access& access) {
  return access.memory + "[" + (access.element ? std::to_string(*access.element) : "?") + "]";
}

/// Clean, with at most notes, of which none says that the instrumented kernel changed a result.
inline ::testing::AssertionResult has_only_notes(const warpdiff::Report& report) {
  const std::vector<warpdiff::Finding>& findings = report.findings();
  const bool only_notes = findings.empty() || findings.front().severity == warpdiff::Severity::note;
  return ::testing::AssertionResult(report.clean() && only_notes &&
                                    !instrumentation_changed_a_result(report))
         << report;
}

/// Numbers from 0 to 250, in no order.
inline std::vector<int> scattered(int count) {
  std::vector<int> values(count);
  for (int index = 0; index < count; ++index) {
    values[index] = (index * index * 7 + index * 89 + 13) % 251;
  }
  return values;
}

inline int sum_of(const std::vector<int>& values) {
  return std::accumulate(values.begin(), values.end(), 0);
}

inline std::vector<int> inclusive_scan_of(std::vector<int> values) {
  std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

inline std::vector<int> sorted(std::vector<int> values) {
  std::sort(values.begin(), values.end());
  return values;
}

inline std::vector<int> zeros(int count) {
  return std::vector<int>(count);
}

WARPDIFF_HD inline int global_index() {
  return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

}  // namespace cases
