// The emulator's fast build, which runs PTX with no checks.

#include "../../cases/support.hpp"

using testing::Each;
using testing::HasSubstr;
using warpdiff::Kind;

__global__ void sum_block(const float* in, float* out) {
  __shared__ float tile[128];
  tile[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
  for (unsigned half = 64; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) {
      tile[threadIdx.x] += tile[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0) {
    out[blockIdx.x] = tile[0];
  }
}

/// Whichever warp starts first, it waits for the other.
__global__ void shake_hands(volatile int* flags) {
  const unsigned warp = threadIdx.x / 32;
  if (threadIdx.x % 32 == 0) {
    flags[warp] = 1;
    while (flags[1 - warp] == 0) {
    }
  }
}

__global__ void store_which_side(int* out) {
#ifdef WARPDIFF_EMULATOR
  *out = 1;
#else
  *out = 2;
#endif
}

__global__ void divide(int* values) {
  values[0] /= values[1];
}

TEST(Fast, GivesResultsAndSaysWhatItDidNotCheck) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<float>(512, 0.5F));
  auto out = h.buffer<float>("out", 4);
  const warpdiff::Report report = h.run({4, 128}, sum_block, in.data(), out.data());
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_THAT(report.text(), HasSubstr("`fast` build"));
  EXPECT_THAT(out.to_vector(), Each(64.0F));
}

TEST(Fast, ThreadThatPollsGivesWay) {
  warpdiff::Harness h;
  auto flags = h.buffer("flags", std::vector<int>(2, 0));
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 64}, shake_hands, flags.data())));
  EXPECT_THAT(flags.to_vector(), Each(1));
}

TEST(Fast, RunsTheCodeThatTheGpuRuns) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 1);
  const warpdiff::Report report = h.run({1, 1}, store_which_side, out.data());
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_THAT(out.to_vector(), Each(2));
}

TEST(Fast, DivisionByZeroIsStillFound) {
  warpdiff::Harness h;
  auto values = h.buffer("values", std::vector<int>{7, 0});
  const warpdiff::Report report = h.run({1, 1}, divide, values.data());
  EXPECT_TRUE(report.has(Kind::undefined_arithmetic)) << report.text();
}
