// Arithmetic that really differs on a GPU with nvcc's default options, and the cause of each kind.

#include "arithmetic.hpp"

namespace cases {
namespace {

using warpdiff::Severity;

constexpr int count = 256;

/// A variable of this file alone, whose symbol is another in each build.
__device__ float one = 1;

/// The two products are equal, though no compiler can tell.
template <bool MayFuse>
__device__ float difference_of_squares(float x) {
  const float twin = x * one;
  return MayFuse ? x * x - twin * twin : __fmul_rn(x, x) - __fmul_rn(twin, twin);
}

template <bool MayFuse>
struct RootOfDifference {
  __device__ float operator()(float x) const { return sqrtf(difference_of_squares<MayFuse>(x)); }
};

TEST(ContractionBug, RootOfZeroIsNotANumber) {
  expect_cause(run_transform<float>(uniform(count, 1, 2), RootOfDifference<true>{}),
               Severity::error, "fma_contraction", "NaN or infinity");
}

TEST(ContractionFixed, RootOfZeroIsNotANumber) {
  EXPECT_TRUE(
      has_no_findings(run_transform<float>(uniform(count, 1, 2), RootOfDifference<false>{})));
}

struct IsPositive {
  __device__ int operator()(float x) const { return difference_of_squares<true>(x) > 0 ? 1 : 0; }
};

TEST(ContractionBug, ComparisonFlips) {
  expect_cause(run_transform<int>(uniform(count, 1, 2), IsPositive{}), Severity::error,
               "fma_contraction", "it changes an integer");
}

struct MagnifiedDifference {
  float gain;

  __device__ float operator()(float x) const { return 1 + gain * difference_of_squares<true>(x); }
};

TEST(ContractionBug, ErrorAsLargeAsTheResults) {
  expect_cause(run_transform<float>(uniform(count, 1, 2), MagnifiedDifference{1e7F}),
               Severity::error, "fma_contraction", "more than 10% of the largest value");
}

TEST(ContractionIdiom, SmallErrorIsANote) {
  expect_cause(run_transform<float>(uniform(count, 1, 2), MagnifiedDifference{1e4F}),
               Severity::note, "fma_contraction", "with --fmad=false, the ");
}

TEST(ContractionBug, AnyErrorUnderAnExactRule) {
  expect_cause(run_transform<float>(uniform(count, 1, 2), MagnifiedDifference{10},
                                    warpdiff::compare::exact()),
               Severity::error, "fma_contraction", "--fmad=false");
}

struct TruncatedExponential {
  __device__ int operator()(float x) const { return static_cast<int>(expf(x)); }
};

struct TruncatedPower {
  __device__ int operator()(float x) const { return static_cast<int>(powf(x, 7.5F)); }
};

struct RoundedExponential {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, nor near a tie
  __device__ int operator()(float x) const { return static_cast<int>(expf(x) + 0.5F); }
};

std::vector<float> logarithms_of_whole_numbers() {
  std::vector<float> values;
  for (int number = 1; number <= count; ++number) {
    values.push_back(static_cast<float>(std::log(number)));
  }
  return values;
}

TEST(MathLibraryBug, IntegerHangsOnTheLastBit) {
  expect_cause(run_transform<int>(logarithms_of_whole_numbers(), TruncatedExponential{}),
               Severity::error, "math_library", "it changes an integer");
  expect_cause(run_transform<int>(uniform(count, 8, 12), TruncatedPower{}), Severity::error,
               "math_library", "the emulator reaches the GPU's values");
}

TEST(MathLibraryFixed, IntegerHangsOnTheLastBit) {
  EXPECT_TRUE(
      has_no_findings(run_transform<int>(logarithms_of_whole_numbers(), RoundedExponential{})));
}

struct FastSine {
  __device__ float operator()(float x) const { return __sinf(x); }
};

TEST(MathLibraryBug, IntrinsicFarOutsideItsRange) {
  expect_cause(run_transform<float>(uniform(count, 1e5, 1e6), FastSine{}), Severity::error,
               "math_library", "more than 0.1% of the largest value");
}

/// Contraction flips the first half of the results, and the maths library the second.
struct FlipsBothWays {
  __device__ int operator()(float x) const {
    return global_index() < count / 2 ? IsPositive{}(x) : TruncatedExponential{}(x);
  }
};

TEST(SeveralCausesBug, EachEndsPartOfTheDifference) {
  const warpdiff::Report report =
      run_transform<int>(logarithms_of_whole_numbers(), FlipsBothWays{});
  expect_cause(report, Severity::error, "fma_contraction", "the GPU's values in ");
}

struct ClampsOnlyWhenDebugged {
  __device__ float operator()(float x) const {
#if defined(__CUDACC_DEBUG__) || defined(WARPDIFF_EMULATOR)
    return fminf(x, 1.5F);
#else
    return x;
#endif
  }
};

TEST(OptimizationBug, ResultChangesWithTheDebugBuild) {
  expect_cause(run_transform<float>(uniform(count, 1, 2), ClampsOnlyWhenDebugged{}),
               Severity::error, "optimization", "built with -G, the GPU agrees");
}

/// Differs by contraction in many elements, and for no good reason in one.
struct HidesAFault {
  __device__ int operator()(float x) const {
#ifndef WARPDIFF_EMULATOR
    if (global_index() == 77) {
      return 5;
    }
#endif
    return IsPositive{}(x);
  }
};

TEST(UnknownCauseBug, IsNotHiddenByAKnownOne) {
  const warpdiff::Report report = run_transform<int>(uniform(count, 1, 2), HidesAFault{});
  expect_cause(report, Severity::error, "unknown", "built with -G, the difference remains");
  EXPECT_THAT(report.text(), testing::HasSubstr("in 1 of 256 elements, first out[77]"));
}

}  // namespace
}  // namespace cases
