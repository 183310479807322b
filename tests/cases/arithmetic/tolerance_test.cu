// Under the default rule ordinary rounding passes, and a fault planted on the GPU alone does not.
// WARPDIFF_TEST_DATA_SEEDS says how many sets of input data each correct kernel gets.

#include <cuda_bf16.h>

#include <cstdlib>
#include <limits>

#include "arithmetic.hpp"
#include "formulas.hpp"

namespace cases::formulas {
namespace {

using warpdiff::Harness;
using warpdiff::Report;

template <class Body>
void for_each_data_seed(Body body) {
  const char* const wanted = std::getenv("WARPDIFF_TEST_DATA_SEEDS");
  const int seeds = wanted != nullptr ? std::stoi(wanted) : 2;
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE("data seed " + std::to_string(seed));
    body(seed);
  }
}

void expect_caught(const Report& report) {
  if (report.clean() && !compared_a_gpu(report)) {
    GTEST_SKIP() << "the fault shows only on a GPU";
  }
  EXPECT_EQ(only_error(report, warpdiff::Kind::output_mismatch).cause,
            compared_a_gpu(report) ? "unknown" : "compilers")
      << report;
}

template <class T>
struct Evaluation {
  Report report;
  std::vector<T> results;

  [[nodiscard]] int finite_count() const {
    return static_cast<int>(std::count_if(results.begin(), results.end(), [](T value) {
      return std::isfinite(static_cast<Real<T>>(value));
    }));
  }

  /// A result that cancellation has surely spared.
  [[nodiscard]] int largest() const {
    const auto smaller = [](T left, T right) {
      return std::abs(static_cast<Real<T>>(left)) < std::abs(static_cast<Real<T>>(right));
    };
    return static_cast<int>(std::max_element(results.begin(), results.end(), smaller) -
                            results.begin());
  }
};

template <class Formula, class T>
Evaluation<T> run_formula(Harness& h, const std::vector<T>& values, Fault fault = {}) {
  auto in = h.buffer("in", values);
  auto out = h.buffer<T>("out", count);
  Report report = h.run({side, side}, evaluate<Formula, T>, in.data(), out.data(), fault);
  return {std::move(report), out.to_vector()};
}

template <class Formula, class T>
void expect_ordinary_rounding() {
  for_each_data_seed([](int seed) {
    Harness h;
    const Evaluation<T> evaluation = run_formula<Formula>(h, uniform<T>(count, -4, 4, seed));
    EXPECT_TRUE(has_only_notes(evaluation.report));
    EXPECT_EQ(evaluation.finite_count(), count);
  });

  std::vector<T> special = uniform<T>(count, -4, 4);
  special[3] = static_cast<T>(std::numeric_limits<double>::quiet_NaN());
  special[40] = static_cast<T>(std::numeric_limits<double>::infinity());
  special[90] = static_cast<T>(-std::numeric_limits<double>::infinity());
  sweep([&](Harness& h) {
    Evaluation<T> evaluation = run_formula<Formula>(h, special);
    EXPECT_TRUE(has_only_notes(evaluation.report));
    EXPECT_LT(evaluation.finite_count(), count);
    return std::move(evaluation.report);
  });
}

template <class Formula, class T>
void expect_slip_caught(Slip slip) {
  Harness h;
  const std::vector<T> values = uniform<T>(count, -4, 4);
  const int victim = run_formula<Formula>(h, values).largest();
  Harness other;
  expect_caught(run_formula<Formula>(other, values, {slip, victim}).report);
}

using Formulas = ::testing::Types<Softmax, LayerNorm, Gelu, DotProduct, MatrixProduct, Stencil,
                                  NBody, BlackScholes, KahanSum, NarrowProduct>;

template <class Formula>
class NumericsIdiom : public ::testing::Test {};
TYPED_TEST_SUITE(NumericsIdiom, Formulas);

TYPED_TEST(NumericsIdiom, InFloatDoubleAndHalf) {
  expect_ordinary_rounding<TypeParam, float>();
  expect_ordinary_rounding<TypeParam, double>();
  expect_ordinary_rounding<TypeParam, __half>();
}

template <class Formula>
class NumericsBug : public ::testing::Test {};
TYPED_TEST_SUITE(NumericsBug, Formulas);

TYPED_TEST(NumericsBug, PlantedOnTheGpu) {
  expect_slip_caught<TypeParam, float>(Slip::dropped_term);
  expect_slip_caught<TypeParam, float>(Slip::index_off_by_one);
  expect_slip_caught<TypeParam, float>(Slip::a_thousandth_off);
  expect_slip_caught<TypeParam, double>(Slip::index_off_by_one);
  expect_slip_caught<TypeParam, __half>(Slip::dropped_term);
}

TEST(FastIntrinsicsIdiom, BlackScholes) {
  for_each_data_seed([](int seed) {
    Harness h;
    EXPECT_TRUE(
        has_only_notes(run_formula<FastBlackScholes>(h, uniform(count, -4, 4, seed)).report));
  });
}

TEST(FastIntrinsicsBug, AThousandthOffInTheLargestPriceOrASmallOne) {
  expect_slip_caught<FastBlackScholes, float>(Slip::a_thousandth_off);
  std::vector<float> values = uniform(count, -4, 4);
  values[20] = -2;
  Harness h;
  expect_caught(run_formula<FastBlackScholes>(h, values, {Slip::a_thousandth_off, 20}).report);
}

/// Each thread takes the product of the values with the same values, further on.
__global__ void correlate(const float* in, int terms, float* out, Fault fault) {
  float sum = 0;
  for (int k = fault.makes(Slip::dropped_term) ? 1 : 0; k < terms; ++k) {
    sum += in[k] * in[(k + 1 + threadIdx.x) % terms];
  }
  out[threadIdx.x] = sum;
}

Report run_correlation(const std::vector<float>& values, unsigned outputs, Fault fault = {}) {
  Harness h;
  auto in = h.buffer("in", values);
  auto out = h.buffer<float>("out", outputs);
  return h.run({1, outputs}, correlate, in.data(), static_cast<int>(values.size()), out.data(),
               fault);
}

TEST(LongSumIdiom, AtAnyScale) {
  constexpr int terms = 8192;
  for_each_data_seed([](int seed) {
    for (const double scale : {1e-12, 1e12}) {
      EXPECT_TRUE(has_only_notes(run_correlation(uniform(terms, 0, scale, seed), 8)));
      EXPECT_TRUE(has_only_notes(run_correlation(uniform(terms, -scale, scale, seed), 1)));
    }
  });
}

TEST(LongSumBug, OneTermDropped) {
  expect_caught(run_correlation(uniform(65536, 1, 2), 8, {Slip::dropped_term, 3}));
  expect_caught(run_correlation(uniform(8192, -1, 1), 8, {Slip::dropped_term, 3}));
}

TEST(LongSumBug, OneTermOfHalfAMillionDropped) {
  const std::vector<float> values = uniform(1 << 19, 1, 2);
  EXPECT_TRUE(has_only_notes(run_correlation(values, 2)));
  expect_caught(run_correlation(values, 2, {Slip::dropped_term, 0}));
}

struct Decay {
  Fault fault;

  __device__ float operator()(float x) const { return fault.result(1e6F * expf(-x * 1.1F)); }
};

TEST(SmallElementBug, AThousandthOffAmongLargeOnes) {
  std::vector<float> values = uniform(count, 0, 1);
  values[100] = 30.3F;
  EXPECT_TRUE(has_no_findings(run_transform<float>(values, Decay{})));
  expect_caught(run_transform<float>(values, Decay{{Slip::a_thousandth_off, 100}}));
}

/// Both products are formed in registers, where no access can come between them.
struct DifferenceOfSquares {
  __device__ float operator()(float x) const {
    const float mirror = 3 - x;
    return x * x - mirror * mirror;
  }
};

TEST(CancellationIdiom, ProductsThatNearlyCancel) {
  for_each_data_seed([](int seed) {
    EXPECT_TRUE(
        has_only_notes(run_transform<float>(uniform(count, 1, 2, seed), DifferenceOfSquares{})));
  });
}

/// With no access between them, two intrinsics that erred alike would hide each other's error.
struct DifferenceOfTails {
  __device__ float operator()(float x) const { return __expf(-x * x) - __expf(-x * x - 0.01F); }
};

TEST(CancellationIdiom, IntrinsicsThatNearlyCancel) {
  for_each_data_seed([](int seed) {
    EXPECT_TRUE(
        has_only_notes(run_transform<float>(uniform(count, 0, 8, seed), DifferenceOfTails{})));
  });
}

/// How often it stores depends on rounding, so no rerun takes the same course.
__global__ void solve_by_newton(const float* in, float* out) {
  float& root = out[global_index()];
  root = 1;
  for (int step = 0; step < 20 && expf(root) + root * 0.7F != in[global_index()]; ++step) {
    root -= (expf(root) + root * 0.7F - in[global_index()]) / (expf(root) + 0.7F);
  }
}

TEST(IterationIdiom, CourseHangsOnRounding) {
  for_each_data_seed([](int seed) {
    Harness h;
    auto in = h.buffer("in", uniform(count, 0, 4, seed));
    auto out = h.buffer<float>("out", count);
    EXPECT_TRUE(has_only_notes(h.run({side, side}, solve_by_newton, in.data(), out.data())));
  });
}

constexpr int bins = 8;
constexpr int samples = 1024;

/// The first bin's weights are far smaller than the others'.
template <class T>
__global__ void weigh_into_bins(const T* weights, T* totals, Fault fault) {
  const int index = global_index();
  const int bin = (index + (fault.makes(Slip::index_off_by_one) ? 1 : 0)) % bins;
  const Real<T> weight = static_cast<Real<T>>(weights[index]) * (bin == 0 ? 1e-4F : 1.1F);
  const Fault in_whole_bin{index % bins == fault.thread % bins ? fault.slip : Slip::none, index};
  if (!fault.makes(Slip::dropped_term)) {
    atomicAdd(&totals[bin], static_cast<T>(in_whole_bin.result(weight)));
  }
}

template <class T>
Report run_bins(double lightest, int seed, Fault fault = {}, unsigned terms = samples) {
  Harness h;
  auto weights = h.buffer("weights", uniform<T>(terms, lightest, 2, seed));
  auto totals = h.buffer("totals", std::vector<T>(bins, T(0)));
  return h.run({terms / 64, 64}, weigh_into_bins<T>, weights.data(), totals.data(), fault);
}

TEST(AtomicSumIdiom, InFloatDoubleAndHalf) {
  for_each_data_seed([](int seed) {
    for (const double lightest : {1.0, -2.0}) {
      EXPECT_TRUE(has_only_notes(run_bins<float>(lightest, seed)));
      EXPECT_TRUE(has_only_notes(run_bins<double>(lightest, seed)));
      EXPECT_TRUE(has_only_notes(run_bins<__half>(lightest, seed)));
    }
  });
}

TEST(AtomicSumBug, PlantedInTheSmallestBin) {
  expect_caught(run_bins<float>(1, 0, {Slip::dropped_term, 8 * bins}));
  expect_caught(run_bins<double>(1, 0, {Slip::index_off_by_one, 8 * bins}));
  expect_caught(run_bins<float>(1, 0, {Slip::a_thousandth_off, 8 * bins}));
}

TEST(AtomicSumIdiom, InBfloat16AndAtLength) {
  for_each_data_seed([](int seed) {
    EXPECT_TRUE(has_only_notes(run_bins<__nv_bfloat16>(1, seed)));
    EXPECT_TRUE(has_only_notes(run_bins<__half>(1, seed, {}, 8 * samples)));
  });
}

TEST(AtomicSumBug, TermDroppedWhereOrderMovesTheSumFurther) {
  const Fault fault{Slip::dropped_term, 8 * bins + 1};
  expect_caught(run_bins<__nv_bfloat16>(1, 0, fault));
  expect_caught(run_bins<__half>(1, 0, fault, 8 * samples));
}

__global__ void list_positives(const float* in, float* list, int* length, Fault fault) {
  const float value = in[global_index() + (fault.makes(Slip::index_off_by_one) ? 1 : 0)];
  if (value > 0 && !fault.makes(Slip::dropped_term)) {
    list[atomicAdd(length, 1)] = fault.result(value * value + 0.1F);
  }
}

Report run_list(const std::vector<float>& values, Fault fault = {}) {
  Harness h;
  auto in = h.buffer("in", values);
  auto list = h.buffer("list", std::vector<float>(count));
  auto length = h.buffer("length", zeros(1));
  return h.run({side, side}, list_positives, in.data(), list.data(), length.data(), fault);
}

TEST(WorkListIdiom, OfRoundedValues) {
  for_each_data_seed(
      [](int seed) { EXPECT_TRUE(has_only_notes(run_list(uniform(count, -2, 2, seed)))); });
}

TEST(WorkListBug, PlantedOnTheGpu) {
  expect_caught(run_list(uniform(count, 1, 2), {Slip::a_thousandth_off, 100}));
  expect_caught(run_list(uniform(count, 1, 2), {Slip::index_off_by_one, 100}));
  const Report dropped = run_list(uniform(count, 1, 2), {Slip::dropped_term, 100});
  EXPECT_EQ(dropped.verdict(), warpdiff::Verdict::bug) << dropped;
  EXPECT_TRUE(dropped.has(warpdiff::Kind::output_mismatch));
}

/// Order changes both the entries, which are all of a size, and their places.
__global__ void list_block_sums(const float* in, float* list, int* length, Fault fault) {
  __shared__ float sum;
  if (threadIdx.x == 0) {
    sum = 0;
  }
  __syncthreads();
  atomicAdd(&sum, in[global_index()]);
  __syncthreads();
  if (threadIdx.x == 0) {
    list[atomicAdd(length, 1)] = fault.result(sum);
  }
}

Report run_list_of_sums(int seed, Fault fault = {}) {
  Harness h;
  auto in = h.buffer("in", uniform(side * count, 1, 2, seed));
  auto list = h.buffer("list", std::vector<float>(side));
  auto length = h.buffer("length", zeros(1));
  return h.run({side, count}, list_block_sums, in.data(), list.data(), length.data(), fault);
}

TEST(WorkListIdiom, OfAtomicSums) {
  for_each_data_seed([](int seed) { EXPECT_TRUE(has_only_notes(run_list_of_sums(seed))); });
}

TEST(WorkListBug, AThousandthOffInOneOfItsSums) {
  expect_caught(run_list_of_sums(0, {Slip::a_thousandth_off, 5 * count}));
}

}  // namespace
}  // namespace cases::formulas
