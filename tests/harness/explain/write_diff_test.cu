// The GPU's writes against the emulator's, with slips that the GPU alone makes.

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

enum class Slip { none, wrong_value, extra_writes, missing_writes, shared_target, in_variable };

__device__ Slip on_gpu([[maybe_unused]] Slip slip) {
#ifdef WARPDIFF_EMULATOR
  return Slip::none;
#else
  return slip;
#endif
}

constexpr int threads = 64;
constexpr int blocks = 2;
constexpr int count = blocks * threads;

__device__ int marks[count];

/// nvcc merges the first four stores, and keeps the running total in a register.
__global__ void fill(const int* __restrict__ in, int terms, int4* __restrict__ quads,
                     int* __restrict__ totals, int* __restrict__ out, Slip wanted) {
  const Slip slip = on_gpu(wanted);
  const int own = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  quads[own].x = own + 1;
  quads[own].y = own + 2;
  quads[own].z = own + 3;
  quads[own].w = own + 4;
  for (int term = 0; term < terms; ++term) {
    totals[own] += in[term];
  }
  marks[own] = slip == Slip::in_variable && own == 70 ? -1 : own;
  const int target = slip == Slip::shared_target && own >= count - 3 ? own - threads : own;
  if (slip != Slip::missing_writes || own < count - 5) {
    out[target] = slip == Slip::wrong_value && own == 70 ? -1 : own + 1;
  }
  if (slip == Slip::extra_writes && own >= count - 3) {
    out[own + 3] = -2;
  }
}

Report run_fill(Slip slip) {
  Harness h;
  auto in = h.buffer("in", counting_up(9));
  auto quads = h.buffer<int4>("quads", count);
  auto totals = h.buffer("totals", std::vector<int>(count));
  auto out = h.buffer("out", std::vector<int>(count + 3));
  return h.run({blocks, threads}, fill, in.data(), 9, quads.data(), totals.data(), out.data(),
               slip);
}

class WriteDiff : public testing::Test {
 protected:
  void SetUp() override {
    const Report report = run_fill(Slip::none);
    if (!compared_a_gpu(report) && report.clean()) {
      GTEST_SKIP() << "needs a GPU or its recordings";
    }
    ASSERT_TRUE(has_no_findings(report));
  }

  /// Expects one mismatch, a detail of which matches the pattern.
  static Finding expect_detail(const Report& report, const std::string& pattern) {
    Finding finding = only_error(report, Kind::output_mismatch);
    EXPECT_THAT(finding.details, Contains(ContainsRegex(pattern))) << report;
    return finding;
  }
};

TEST_F(WriteDiff, PartsWaysAfterMergedAndRemovedStores) {
  expect_detail(
      run_fill(Slip::wrong_value),
      R"(block \(1,0,0\) thread \(6,0,0\) part ways at out\[70\]: on the GPU it writes -1 )"
      R"(at write_diff_test.cu:[0-9]+, and in the emulator it writes 71 at write_diff_)");
}

TEST_F(WriteDiff, PartsWaysInAVariable) {
  expect_detail(run_fill(Slip::in_variable),
                R"(part ways at marks\[70\]: on the GPU it writes -1)");
}

TEST_F(WriteDiff, WritesThatOnlyTheGpuMakes) {
  const Finding finding = expect_detail(
      run_fill(Slip::extra_writes), R"(only the GPU wrote 3 elements of `out`, first out\[128\])");
  EXPECT_THAT(finding.accesses,
              ElementsAre(is_access("write out[128] by (1,0,0) (61,0,0)", "out[own + 3]")));
}

TEST_F(WriteDiff, WritesThatOnlyTheEmulatorMakes) {
  const Report report = run_fill(Slip::missing_writes);
  expect_detail(report, R"(only the emulator wrote 5 elements of `out`, first out\[123\])");
  expect_detail(report,
                R"(out\[123\]: on the GPU it leaves it alone, and in the emulator it writes)");
  EXPECT_FALSE(report.has(Kind::data_race)) << report;
}

TEST_F(WriteDiff, UnorderedWritersOnTheGpuAlone) {
  const Report report = run_fill(Slip::shared_target);
  EXPECT_TRUE(report.has(Kind::data_race)) << report;
  EXPECT_THAT(consequences_of(only_error(report, Kind::output_mismatch)),
              ContainsRegex(R"(3 elements of `out` had several writers .* first out\[61\]: )"
                            R"(block \(0,0,0\) thread \(61,0,0\).* block \(1,0,0\) thread \(61,)"));
}

/// Every partial sum is rounded otherwise on the GPU. Threads write each other's elements, in turn.
__global__ void sum_tiles(const float* in, float* sums, Slip wanted) {
  __shared__ float tile[threads];
  const unsigned own = threadIdx.x;
  tile[threads - 1 - own] = in[blockIdx.x * threads + own] * 1.1F + 0.3F;
  for (unsigned half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    const bool slips = on_gpu(wanted) == Slip::wrong_value && half == 16 && own == 5;
    if (own < half) {
      tile[own] += tile[own + half] + (slips ? 100.0F : 0.0F);
    }
  }
  if (own == 0) {
    sums[blockIdx.x] = tile[0];
  }
}

TEST_F(WriteDiff, NamesTheThreadThatErredAndNotTheOneThatWroteTheResult) {
  Harness h;
  auto in = h.buffer("in", counting_up<float>(count));
  auto sums = h.buffer<float>("sums", blocks);
  const Report report =
      h.run({blocks, threads}, sum_tiles, in.data(), sums.data(), Slip::wrong_value);
  expect_detail(report, R"(block \(0,0,0\) thread \(5,0,0\) part ways at shared tile\[5\])");
  EXPECT_FALSE(report.has(Kind::data_race)) << report;
}

__global__ void flush_overlapping(int* out) {
  for (unsigned item = 0; item < 5; ++item) {
    out[threadIdx.x * 4 + item] = static_cast<int>(threadIdx.x);
  }
}

TEST_F(WriteDiff, ShowsTheEmulatorsRaceOnTheHardware) {
  Harness h;
  auto out = h.buffer<int>("out", 4 * threads + 1);
  const Report report = h.run({1, threads}, flush_overlapping, out.data());
  EXPECT_THAT(only_error(report, Kind::data_race).details,
              Contains(HasSubstr("63 elements of `out` had several writers with nothing to order "
                                 "them, first out[4]")))
      << report;
}

__global__ void fill_long_rows(int* out, int size, Slip wanted) {
  for (int index = static_cast<int>(threadIdx.x); index < size; index += threads) {
    out[index] = on_gpu(wanted) == Slip::wrong_value && index == 1000 ? 2 : 1;
  }
}

TEST_F(WriteDiff, NarrowsWhatDoesNotFitInTheLog) {
  constexpr int size = 300000;
  Harness h;
  auto out = h.buffer<int>("out", size);
  const Report report = h.run({1, threads}, fill_long_rows, out.data(), size, Slip::wrong_value);
  expect_detail(report, R"(the write log had room for 65536 elements, from out\[1000\] on)");
  expect_detail(report, R"(thread \(40,0,0\) part ways at out\[1000\])");
}

__global__ void load_a_matrix(unsigned* out) {
  __shared__ uint4 rows[32];
  rows[threadIdx.x] = make_uint4(7, 7, 7, 7);
  __syncthreads();
  unsigned pair = rows[0].x;
#ifndef WARPDIFF_EMULATOR
  const auto row = static_cast<unsigned>(__cvta_generic_to_shared(&rows[threadIdx.x]));
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
               : "=r"(pair)
               : "r"(row)
               : "memory");
#endif
  out[threadIdx.x] = pair;
}

TEST_F(WriteDiff, AnUninstrumentedInstructionIsNamed) {
  Harness h;
  auto out = h.buffer<unsigned>("out", 32);
  const Report report = h.run({1, 32}, load_a_matrix, out.data());
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_THAT(report.text(),
              ContainsRegex("not checked, first `ldmatrix.*` at write_diff_test.cu"));
}

}  // namespace
