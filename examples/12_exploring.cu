// The finished code of docs/guide/tutorial.md: a kernel, its launcher, a test at one size, and an
// exploration of many.
// Not for clang-tidy: it holds <<<>>>.

#include <numeric>
#include <vector>

#include <warpdiff/explore.hpp>

__global__ void add_up(const int* in, int* total, int n) {
  __shared__ int partial[128];
  const int i = blockIdx.x * 128 + threadIdx.x;
  partial[threadIdx.x] = i < n ? in[i] : 0;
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

void launch_add_up(const int* in, int* total, int n) {
  if (n > 0) {
    add_up<<<(n + 127) / 128, 128>>>(in, total, n);
  }
}

TEST(AddUp, Ones) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(1024, 1));
  auto total = h.buffer("total", std::vector<int>{0});
  EXPECT_TRUE(warpdiff::is_clean(h.observe([&] { launch_add_up(in.data(), total.data(), 1024); })));
  EXPECT_EQ(total.to_vector()[0], 1024);
}

TEST(AddUp, AnyInput) {
  const warpdiff::Report report = warpdiff::explore([](warpdiff::Harness& h, warpdiff::Draw& draw) {
    const int n = draw.size("n", 0, 70000);
    const std::vector<int> values = draw.values<int>("in", n, -1000, 1000);
    auto in = h.buffer("in", values);
    auto total = h.buffer("total", std::vector<int>{0});
    EXPECT_TRUE(warpdiff::is_clean(h.observe([&] { launch_add_up(in.data(), total.data(), n); })));
    EXPECT_EQ(total.to_vector()[0], std::accumulate(values.begin(), values.end(), 0));
  });
  EXPECT_TRUE(warpdiff::is_clean(report));
}
