// Not for clang-tidy: only nvcc compiles it.
// Every mutant of the tensor-core examples must be reported with no GPU.

#include <warpdiff/gtest.hpp>

#include <gmock/gmock.h>

#include "mutants.cuh"

__constant__ Mutation chosen;

__device__ Mutation mutation() {
  return chosen;
}
__device__ int most_tries() {
  return 0;
}

namespace {

warpdiff::Report check(Mutation mutant, warpdiff::Schedule schedule) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  options.schedule = schedule;
  return warpdiff::Harness(options).observe([&] {
    cudaMemcpyToSymbol(chosen, &mutant, sizeof mutant);
    sites[mutant.site].run();
  });
}

/// A part of what the report must say, in either order of the threads.
const char* const advice[] = {"asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "asynchronous copy",
                              "mbarrier|`full|`empty",
                              "mbarrier",
                              "bytes more than it expects",
                              "mbarrier",
                              "wgmma.fence",
                              "wgmma.commit_group",
                              "wgmma.wait_group",
                              "has 0 of 128 arrivals",
                              "accumulator is used",
                              "fence.proxy.async.shared::cta",
                              "bulk copy",
                              "may end while a bulk copy",
                              "may end while a bulk copy"};
static_assert(std::size(advice) == std::size(sites));

TEST(TensorCoreMutants, AreCaughtInEitherOrder) {
  for (const auto schedule : {warpdiff::Schedule::forward, warpdiff::Schedule::reverse}) {
    for (int site = 0; site < static_cast<int>(std::size(sites)); ++site) {
      SCOPED_TRACE(sites[site].name);
      if (site == 0 || sites[site].run != sites[site - 1].run) {
        EXPECT_TRUE(warpdiff::is_clean(check({site, Change::none}, schedule)));
      }
      for (const Change change : {Change::removed, Change::weakened}) {
        if (change == Change::removed || sites[site].can_be_weakened) {
          const warpdiff::Report report = check({site, change}, schedule);
          // A block that ends before its store has read shared memory gets only a warning.
          const bool is_warned = std::string_view(advice[site]).find("may end") == 0;
          EXPECT_EQ(report.verdict(), is_warned ? warpdiff::Verdict::clean : warpdiff::Verdict::bug)
              << static_cast<int>(change);
          EXPECT_THAT(report.text(), testing::ContainsRegex(advice[site]))
              << static_cast<int>(change);
        }
      }
    }
  }
}

}  // namespace
