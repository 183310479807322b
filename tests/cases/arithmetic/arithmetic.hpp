#pragma once

// What the tests of floating-point differences have in common.

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "../synchronisation/sweep.hpp"

namespace cases {

/// Evenly from `low` to `high`, and the same with every C++ library.
template <class T = float>
std::vector<T> uniform(int count, double low, double high, std::uint64_t seed = 0) {
  std::mt19937_64 random(seed);
  std::vector<T> values;
  for (int index = 0; index < count; ++index) {
    const double fraction = static_cast<double>(random() >> 11) * 0x1p-53;
    values.push_back(static_cast<T>(low + fraction * (high - low)));
  }
  return values;
}

template <class Out, class Function>
__global__ void transform(const float* in, Out* out, Function function) {
  out[global_index()] = function(in[global_index()]);
}

/// Applies a function to each of the values, whose count is a multiple of 32.
template <class Out, class Function>
warpdiff::Report run_transform(const std::vector<float>& values, Function function,
                               const warpdiff::detail::Rule& rule = {}) {
  warpdiff::Harness h;
  auto in = h.buffer("in", values);
  auto out = h.buffer<Out>("out", values.size());
  out.compare(rule);
  return h.run({static_cast<unsigned>(values.size() / 32), 32}, transform<Out, Function>, in.data(),
               out.data(), function);
}

inline std::string details_of(const warpdiff::Finding& finding) {
  std::string text;
  for (const std::string& detail : finding.details) {
    text += detail + "\n";
  }
  return text;
}

/// With a GPU, expects one mismatch, which has this cause and a detail that holds this text.
inline void expect_cause(const warpdiff::Report& report, warpdiff::Severity severity,
                         const std::string& cause, const std::string& detail) {
  if (!compared_a_gpu(report)) {
    // The second opinion finds code that differs, and lets all rounding pass.
    if (cause == "unknown" || cause == "optimization") {
      EXPECT_EQ(only_error(report, warpdiff::Kind::output_mismatch).cause, "compilers");
    } else {
      EXPECT_TRUE(has_only_notes(report));
    }
    return;
  }
  ASSERT_EQ(report.findings().size(), 1U) << report;
  const warpdiff::Finding& finding = report.findings().front();
  EXPECT_EQ(finding.kind, warpdiff::Kind::output_mismatch) << report;
  EXPECT_EQ(finding.severity, severity) << report;
  EXPECT_EQ(finding.cause, cause) << report;
  EXPECT_THAT(details_of(finding), ::testing::HasSubstr(detail)) << report;
}

}  // namespace cases
