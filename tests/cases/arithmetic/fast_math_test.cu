// Built with --use_fast_math, which flushes subnormals too.

#include "arithmetic.hpp"

namespace cases {
namespace {

using warpdiff::Severity;

constexpr int count = 256;

struct Halve {
  __device__ float operator()(float x) const { return x * 0.5F; }
};

TEST(FlushToZeroBug, SubnormalsAmongNormalNumbers) {
  std::vector<float> values = uniform(count, 1, 2);
  values[9] = 1e-39F;
  expect_cause(run_transform<float>(values, Halve{}), Severity::error, "flush_to_zero",
               "it flushes a result to zero");
}

TEST(FlushToZeroFixed, SubnormalsAmongNormalNumbers) {
  EXPECT_TRUE(has_no_findings(run_transform<float>(uniform(count, 1, 2), Halve{})));
}

struct Sine {
  __device__ float operator()(float x) const { return sinf(x); }
};

TEST(FastMathBug, SineOfLargeArguments) {
  expect_cause(run_transform<float>(uniform(count, 1e5, 1e6), Sine{}), Severity::error, "fast_math",
               "fast math");
}

TEST(FastMathFixed, SineOfLargeArguments) {
  EXPECT_TRUE(has_only_notes(run_transform<float>(uniform(count, -3, 3), Sine{})));
}

TEST(FastMathIdiom, SmallErrorIsANote) {
  expect_cause(run_transform<float>(uniform(count, 1000, 2000), Sine{}), Severity::note,
               "fast_math", "fast math");
}

}  // namespace
}  // namespace cases
