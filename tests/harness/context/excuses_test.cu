// A harmless or suppressed finding must not hide a real bug.

#include "../../cases/support.hpp"

namespace {

using namespace cases;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;
using warpdiff::Verdict;

#ifdef WARPDIFF_EMULATOR
constexpr bool on_gpu = false;
#else
constexpr bool on_gpu = true;
#endif

__global__ void drop_a_shuffle_then_stall(int* out) {
  const int above = __shfl_down_sync(0xffffffff, 1, 1);
  out[threadIdx.x] = threadIdx.x + 1 < blockDim.x ? above : 0;
  if (on_gpu) {
    for (const long long start = clock64(); clock64() - start < 10'000'000'000;) {
    }
  }
}

TEST(Excuses, AWarningDoesNotAccountForAHangOnTheGpu) {
  warpdiff::Options options;
  options.timeout = 1;
  Harness h(options);
  auto out = h.buffer<int>("out", 8);
  const Report report = h.run({1, 8}, drop_a_shuffle_then_stall, out.data());
  EXPECT_TRUE(report.has(Kind::warp_mask));
  EXPECT_EQ(report.has(Kind::timeout), compared_a_gpu(report)) << report;
  EXPECT_EQ(report.clean(), !compared_a_gpu(report)) << report;
}

__global__ void overrun_then_trap(int* out) {
  if (on_gpu) {
    __trap();
  }
  out[threadIdx.x] = 1;
}

TEST(Excuses, AnAllowedOverrunDoesNotPassAFailureOnTheGpu) {
  Harness h;
  auto out = h.buffer<int>("out", 3);
  h.allow(Kind::out_of_bounds, out);
  const Report report = h.run({1, 4}, overrun_then_trap, out.data());
  EXPECT_EQ(report.clean(), !compared_a_gpu(report)) << report;
}

__global__ void count_without_atomics(unsigned* bins) {
  ++bins[threadIdx.x % 4];
}

TEST(Excuses, AnAllowedRaceDoesNotHideThatItsMemoryWasNeverSet) {
  Harness h;
  auto bins = h.buffer<unsigned>("bins", 4);
  h.allow(bins);
  const Report report = h.run({1, 32}, count_without_atomics, bins.data());
  EXPECT_EQ(only_error(report, Kind::uninitialized_read).accesses.at(0).memory, "bins");
}

__global__ void reserve_offsets(unsigned* total, unsigned* offsets) {
  const unsigned offset = atomicAdd(total, threadIdx.x % 7 + 1);
  offsets[threadIdx.x] = on_gpu ? 0 : offset;
}

TEST(Excuses, OrderDoesNotExplainOffsetsThatAreAllTheSame) {
  Harness h;
  auto total = h.buffer("total", std::vector<unsigned>{0});
  auto offsets = h.buffer<unsigned>("offsets", 64);
  const Report report = h.run({1, 64}, reserve_offsets, total.data(), offsets.data());
  if (!compared_a_gpu(report)) {
    GTEST_SKIP() << "only a GPU computes the wrong offsets";
  }
  EXPECT_THAT(only_error(report, Kind::output_mismatch).message, testing::HasSubstr("`offsets`"));
}

__global__ void elect(int* winner, int* votes) {
  const int own = static_cast<int>(threadIdx.x);
  if (atomicCAS(winner, -1, own) == -1) {
    votes[own] = 1;
  }
}

__global__ void read_winners_vote(const int* winner, const int* votes, int* out) {
  *out = votes[*winner];
}

TEST(Excuses, WhatOnlyTheGpuWroteHasAValueInTheNextLaunch) {
  warpdiff::Options options;
  options.schedule = warpdiff::Schedule::reverse;
  Harness h(options);
  auto winner = h.buffer("winner", std::vector<int>{-1}).compare(warpdiff::compare::ignored());
  auto votes = h.buffer<int>("votes", 32).partial().compare(warpdiff::compare::ignored());
  auto out = h.buffer<int>("out", 1).partial();
  ASSERT_TRUE(warpdiff::is_clean(h.run({1, 32}, elect, winner.data(), votes.data())));
  EXPECT_TRUE(
      has_no_findings(h.run({1, 1}, read_winners_vote, winner.data(), votes.data(), out.data())));
  EXPECT_EQ(out.to_vector()[0], 1);
}

struct Arena {
  int* base;
  int used;
};

__device__ int pool[8];
__device__ Arena arena{pool, 0};

__global__ void take_from_arena() {
  arena.base[arena.used++] = 1;
}

TEST(Excuses, AChangedVariableThatCannotBeComparedIsNamed) {
  const Report kept = Harness().run({1, 1}, take_from_arena);
  EXPECT_TRUE(warpdiff::is_clean(kept));
  EXPECT_EQ(kept.has(Kind::unsupported), compared_a_gpu(kept)) << kept;

  // The source executor cannot keep the new value either.
  warpdiff::Options options;
  options.executor = warpdiff::ExecutorKind::source;
  const Report report = Harness(options).run({1, 1}, take_from_arena);
  EXPECT_EQ(report.verdict(), Verdict::inconclusive) << report;
  EXPECT_THAT(report.text(), testing::HasSubstr("changes `arena`"));
}

}  // namespace
