// Not for clang-tidy: only nvcc compiles it.
// A lambda can be a kernel, and Thrust runs inside observe. warpdiff notices either, has nvcc build
// the whole file, and checks the PTX that nvcc made.

#include <warpdiff/gtest.hpp>

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform_reduce.h>

#include <string>
#include <vector>

TEST(Lambda, IsAKernel) {
  warpdiff::Harness h;
  auto squares = h.buffer<int>("squares", 4);
  int* out = squares.data();
  const auto square = [=] __device__() { out[threadIdx.x] = threadIdx.x * threadIdx.x; };
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 4}, square)));
  EXPECT_EQ(squares.to_vector(), (std::vector<int>{0, 1, 4, 9}));
}

struct Particle {
  float position;
  float speed;
};

TEST(Lambda, ThatRunsOnePastTheEndIsABug) {
  warpdiff::Harness h;
  auto particles = h.buffer("particles", std::vector<Particle>(31, {0, 1}));
  Particle* all = particles.data();
  const auto move = [=] __host__ __device__() {
    all[threadIdx.x].position += all[threadIdx.x].speed;
  };
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 31}, move)));

  const warpdiff::Report report = h.run({1, 32}, move);
  ASSERT_TRUE(report.has(warpdiff::Kind::out_of_bounds)) << report;
  EXPECT_EQ(report.findings()[0].accesses[0].element, 31);
}

TEST(Thrust, IsCheckedInsideObserve) {
  warpdiff::Harness h;
  auto values = h.buffer("values", std::vector<int>(1000, 3));
  const int* first = values.data();
  int sum = 0;
  EXPECT_TRUE(warpdiff::is_clean(h.observe([&] {
    const auto square = [] __host__ __device__(int value) { return value * value; };
    sum = thrust::transform_reduce(thrust::device, first, first + 1000, square, 0,
                                   cuda::std::plus<int>());
  })));
  EXPECT_EQ(sum, 9000);
}

TEST(Thrust, ShowsARaceInYourLambda) {
  warpdiff::Harness h;
  auto bins = h.buffer("bins", std::vector<int>(10));
  int* counts = bins.data();
  const warpdiff::Report report = h.observe([&] {
    thrust::for_each_n(thrust::device, thrust::counting_iterator(0), 100,
                       [=] __device__(int index) { ++counts[index % 10]; });
  });
  ASSERT_TRUE(report.has(warpdiff::Kind::data_race)) << report;
  EXPECT_NE(report.findings()[0].accesses[0].place.file.find("14_lambdas"), std::string::npos)
      << report;
}
