// Not for clang-tidy: it needs the settings in CMakeLists.txt.

// Device code in several sources, two of which are those of a library in CUDA_TARGETS.

#include <filters.cuh>

#include "../../cases/support.hpp"

using cases::at_line_with;
using cases::has_no_findings;
using cases::only_error;
using testing::ElementsAre;
using warpdiff::Kind;

static __device__ int launches = 0;

static __global__ void count_launch(int* out) {
  out[0] = ++launches;
  out[1] = weights[3];
  calls += 10;
}

template <bool WithBarrier>
struct Mirror {
  int* out;
  __device__ void operator()() const { out[threadIdx.x] = mirror(threadIdx.x, WithBarrier); }
};

__global__ void shift(const int* in, int* out) {
  out[threadIdx.x] = load(in, threadIdx.x + 1);
}

TEST(Relocatable, LibraryHasItsOwnSettings) {
  EXPECT_EQ(bias_on_host(), 5);
}

TEST(Relocatable, SourcesShareFunctionsAndVariables) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(4, 10));
  auto out = h.buffer<int>("out", 4);
  EXPECT_TRUE(has_no_findings(h.run({1, 4}, apply_weights, in.data(), out.data())));
  EXPECT_THAT(out.to_vector(), ElementsAre(-30, -50, -70, -90));

  for (int launch = 1; launch <= 2; ++launch) {
    EXPECT_TRUE(has_no_findings(h.run({1, 1}, count_launch, out.data())));
    EXPECT_THAT(out.to_vector(), ElementsAre(launch, 4, -70, -90));
  }
  auto count = h.buffer<unsigned>("count", 1);
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, read_calls, count.data())));
  EXPECT_THAT(count.to_vector(), ElementsAre(24));
}

TEST(Relocatable, BarrierInAnotherSourceOrdersThreads) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 64);
  const warpdiff::Launch launch{1, 64, 64 * sizeof(int)};
  EXPECT_TRUE(has_no_findings(h.run(launch, Mirror<true>{out.data()})));
  EXPECT_EQ(out.to_vector().front(), 63);
  const warpdiff::Report report = h.run(launch, Mirror<false>{out.data()});
  EXPECT_THAT(only_error(report, Kind::data_race).accesses,
              testing::Contains(at_line_with("tile[threadIdx.x] = value")));
}

TEST(Relocatable, FindingNamesBothSources) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(8, 1));
  auto out = h.buffer<int>("out", 8);
  const warpdiff::Report report = h.run({1, 8}, shift, in.data(), out.data());
  const warpdiff::Access access = only_error(report, Kind::out_of_bounds).accesses.at(0);
  EXPECT_THAT(access, at_line_with("return values[index]"));
  EXPECT_THAT(access.callers.at(0).text, testing::HasSubstr("load(in, threadIdx.x + 1)"));
}

__global__ void launch_child(int* out) {
  count_launch<<<1, 1, 0, cudaStreamTailLaunch>>>(out);
  out[2] = cudaGetLastError();
}

// The tests above show that the other kernels of the program still run.
TEST(Relocatable, DynamicParallelismIsUnsupported) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 4);
  const warpdiff::Report report = h.run({1, 1}, launch_child, out.data());
  EXPECT_EQ(report.verdict(), warpdiff::Verdict::inconclusive);
  EXPECT_THAT(report.text(), testing::HasSubstr("dynamic parallelism"));
}
