// The drafts that docs/guide/tutorial.md goes through have the bugs that it says they have.
// Not for clang-tidy: it holds <<<>>>.

#include "core/findings/report_data.hpp"
#include "core/os/files.hpp"

// The first draft.

#include <numeric>
#include <vector>

#include <warpdiff/explore.hpp>

__global__ void add_up(const int* in, int* total, int n) {
  __shared__ int partial[128];
  const int i = blockIdx.x * 128 + threadIdx.x;
  partial[threadIdx.x] = in[i];
  for (int half = 64; half > 0; half /= 2) {
    if (threadIdx.x < half) {
      partial[threadIdx.x] += partial[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0) {
    atomicAdd(total, partial[0]);
  }
}

void launch_add_up(const int* in, int* total, int n) {
  add_up<<<(n + 127) / 128, 128>>>(in, total, n);
}

__global__ void with_barrier(const int* in, int* total) {
  __shared__ int partial[128];
  partial[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
  for (int half = 64; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) {
      partial[threadIdx.x] += partial[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0) {
    atomicAdd(total, partial[0]);
  }
}

TEST(Tutorial, FirstDraftRaces) {
  warpdiff::Harness h({warpdiff::GpuMode::off});
  auto in = h.buffer("in", std::vector<int>(1024, 1));
  auto total = h.buffer("total", std::vector<int>{0});
  const warpdiff::Report report = h.observe([&] { launch_add_up(in.data(), total.data(), 1024); });
  EXPECT_TRUE(report.has(warpdiff::Kind::data_race)) << report;
}

warpdiff::Report explore_second_draft(int largest, bool skips_empty_input) {
  const warpdiff::detail::ScratchFolder folder;
  warpdiff::Options options{warpdiff::GpuMode::off};
  options.explore.folder = folder.path();
  const auto body = [&](warpdiff::Harness& h, warpdiff::Draw& draw) {
    const int n = draw.size("n", 0, largest);
    auto in = h.buffer("in", draw.values<int>("in", n, -1000, 1000));
    auto total = h.buffer("total", std::vector<int>{0});
    EXPECT_TRUE(warpdiff::is_clean(h.observe([&] {
      if (n > 0 || !skips_empty_input) {
        with_barrier<<<(n + 127) / 128, 128>>>(in.data(), total.data());
      }
    })));
  };
  return warpdiff::explore(body, options);
}

TEST(Tutorial, SecondDraftOverrunsOneElement) {
  const warpdiff::Report report = explore_second_draft(70000, true);
  EXPECT_TRUE(report.has(warpdiff::Kind::out_of_bounds)) << report;
  EXPECT_EQ(report.detail_data().exploration->failing_case, "n=1 in=[0]");
}

TEST(Tutorial, SecondDraftLaunchesAnEmptyGrid) {
  const warpdiff::Report report = explore_second_draft(0, false);
  EXPECT_TRUE(report.has(warpdiff::Kind::invalid_launch)) << report;
}
