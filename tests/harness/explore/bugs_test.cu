// Bugs that show only at particular sizes or values, each with its fixed twin. Exploration with the
// default budget must find each, and shrink it to its smallest size. WARPDIFF_SEED picks the seed.

#include <cmath>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <vector>

#include <warpdiff/explore.hpp>

#include "core/findings/report_data.hpp"
#include "core/os/files.hpp"

namespace hidden {

using warpdiff::Draw;
using warpdiff::Harness;
using warpdiff::Kind;

constexpr int largest = 70000;

unsigned blocks_for(int count, int block) {
  return (count + block - 1) / block;
}

__device__ int global_index() {
  return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

void expect_clean(const warpdiff::Report& report) {
  EXPECT_TRUE(warpdiff::is_clean(report));
}

__global__ void fill(int* out, int n) {
  if (const int i = global_index(); i < n) {
    out[i] = i;
  }
}

void empty_grid(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 0, largest);
  auto out = h.buffer<int>("out", n);
  if (n > 0 || !fixed) {
    expect_clean(h.run({blocks_for(n, 256), 256}, fill, out.data(), n));
  }
}

__global__ void count_warp_by_warp(int* total, int n, bool fixed) {
  const int count = __popc(__ballot_sync(0xffffffff, global_index() < n));
  if (fixed ? threadIdx.x % 32 == 0 : threadIdx.x == 0) {
    atomicAdd(total, count);
  }
}

void second_warp(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto total = h.buffer("total", std::vector<int>{0});
  expect_clean(h.run({blocks_for(n, 128), 128}, count_warp_by_warp, total.data(), n, fixed));
  EXPECT_EQ(total.to_vector()[0], n);
}

__global__ void number_rows(int* out) {
  const unsigned row = blockIdx.x + blockIdx.y;
  out[row] = static_cast<int>(row);
}

void rows_in_grid_y(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto out = h.buffer<int>("out", n);
  expect_clean(h.run({fixed ? dim3(n, 1) : dim3(1, n), 1}, number_rows, out.data()));
}

__global__ void fill_by_short_index(int* out, int n, bool fixed) {
  if (const int i = global_index(); i < n) {
    out[fixed ? i : static_cast<std::uint16_t>(i)] = i;
  }
}

void short_index(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto out = h.buffer<int>("out", n);
  expect_clean(h.run({blocks_for(n, 256), 256}, fill_by_short_index, out.data(), n, fixed));
}

__global__ void mark_blocks(int* marks) {
  if (threadIdx.x == 0) {
    marks[blockIdx.x] = 1;
  }
}

/// No draw tells of the block's size here.
void exact_multiple(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto marks = h.buffer<int>("marks", blocks_for(n, 600));
  const unsigned blocks = fixed ? blocks_for(n, 600) : n / 600 + 1;
  expect_clean(h.run({blocks, 600}, mark_blocks, marks.data()));
}

__global__ void fill_tail_after_first_block(int* out, int n, bool fixed) {
  const int i = global_index();
  if (i < n || (!fixed && blockIdx.x > 0)) {
    out[i] = i;
  }
}

void ragged_tail(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  const int block = draw.block_size("block", 64);
  auto out = h.buffer<int>("out", n);
  expect_clean(
      h.run({blocks_for(n, block), block}, fill_tail_after_first_block, out.data(), n, fixed));
}

__global__ void clear_by_fours(float* out, int n, bool fixed) {
  const int first = 4 * global_index();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(out) % sizeof(float4) == 0;
  if (first + 4 <= n && (is_aligned || !fixed)) {
    *reinterpret_cast<float4*>(out + first) = float4{};
    return;
  }
  for (int i = first; i < n && i < first + 4; ++i) {
    out[i] = 0;
  }
}

void odd_offset(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  const int offset = draw.offset("offset", 64);
  auto out = h.buffer<float>("out", offset + n).partial();
  expect_clean(h.run({blocks_for(n, 1024), 256}, clear_by_fours, out.data() + offset, n, fixed));
}

__global__ void reverse(int* in, int* out, int n, bool fixed) {
  const int i = global_index();
  if (!fixed && i < n) {
    out[i] = in[n - 1 - i];
  } else if (fixed && 2 * i < n) {
    const int front = in[i];
    out[i] = in[n - 1 - i];
    out[n - 1 - i] = front;
  }
}

void aliased(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto in = h.buffer("in", draw.values<int>("in", n));
  auto out = h.buffer<int>("out", n);
  int* target = draw.alias("in_place", out, in).data();
  expect_clean(h.run({blocks_for(n, 256), 256}, reverse, in.data(), target, n, fixed));
}

__global__ void bin(const float* in, int* out, int n, bool fixed) {
  const int i = global_index();
  if (i < n) {
    const float x = in[i];
    const bool is_low = fixed ? !(x >= 0) : x < 0;
    out[i] = is_low ? 0 : x >= 1 ? 15 : static_cast<int>(x * 16);
  }
}

void not_a_number(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto in = h.buffer("in", draw.values<float>("in", n));
  auto out = h.buffer<int>("out", n);
  expect_clean(h.run({blocks_for(n, 256), 256}, bin, in.data(), out.data(), n, fixed));
}

__global__ void sign_of(const float* in, float* out, int n, bool fixed) {
  if (const int i = global_index(); i < n) {
    const float x = in[i];
    out[i] = x == 0 ? 0 : fixed ? x / fabsf(x) : x * (1 / fabsf(x));
  }
}

void subnormal(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto in = h.buffer("in", draw.values<float>("in", n, -1, 1));
  auto out = h.buffer<float>("out", n);
  expect_clean(h.run({blocks_for(n, 256), 256}, sign_of, in.data(), out.data(), n, fixed));
  for (const float sign : out.to_vector()) {
    ASSERT_TRUE(std::isfinite(sign));
  }
}

__global__ void count_keys(const int* keys, int* counts, int n, bool fixed) {
  if (const int i = global_index(); i < n && fixed) {
    atomicAdd(&counts[keys[i]], 1);
  } else if (i < n) {
    counts[keys[i]] += i;
  }
}

void duplicates(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  auto keys = h.buffer("keys", draw.values<int>("keys", n, 0, largest));
  auto counts = h.buffer("counts", std::vector<int>(largest + 1));
  expect_clean(h.run({blocks_for(n, 256), 256}, count_keys, keys.data(), counts.data(), n, fixed));
}

__global__ void sum_in_one_thread(const int* in, std::int64_t* total, int n, bool fixed) {
  std::int64_t sum = 0;
  for (int i = 0; i < n; ++i) {
    sum += in[i];
  }
  *total = fixed ? sum : static_cast<int>(sum);
}

/// The smallest size needs the largest values.
void sum_overflow(Harness& h, Draw& draw, bool fixed) {
  const int n = draw.size("n", 1, largest);
  const std::vector<int> values = draw.values<int>("in", n, 0, 1000000);
  auto in = h.buffer("in", values);
  auto total = h.buffer<std::int64_t>("total", 1);
  expect_clean(h.run({1, 1}, sum_in_one_thread, in.data(), total.data(), n, fixed));
  EXPECT_EQ(total.to_vector()[0], std::accumulate(values.begin(), values.end(), std::int64_t{0}));
}

struct Bug {
  const char* name;
  void (*body)(Harness&, Draw&, bool fixed);
  Kind kind;
  const char* smallest;
};

void PrintTo(const Bug& bug, std::ostream* stream) {
  *stream << bug.name;
}

class HiddenBug : public testing::TestWithParam<Bug> {
 protected:
  static warpdiff::Report explore(bool fixed) {
    const warpdiff::detail::ScratchFolder folder;
    warpdiff::Options options;
    options.gpu = warpdiff::GpuMode::off;
    options.explore.folder = folder.path();
    return warpdiff::explore([&](Harness& h, Draw& draw) { GetParam().body(h, draw, fixed); },
                             options);
  }
};

TEST_P(HiddenBug, IsFoundAndShrunk) {
  const warpdiff::Report report = explore(false);
  ASSERT_EQ(report.verdict(), warpdiff::Verdict::bug) << report;
  EXPECT_EQ(report.findings().front().kind, GetParam().kind) << report;
  EXPECT_EQ(report.detail_data().exploration->failing_case, GetParam().smallest) << report;
  std::cout << GetParam().name << " was found by case " << report.detail_data().exploration->cases
            << "\n";
}

TEST_P(HiddenBug, HasATwinThatPasses) {
  const warpdiff::Report report = explore(true);
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_EQ(report.detail_data().exploration->cases, 200);
}

INSTANTIATE_TEST_SUITE_P(
    Explore, HiddenBug,
    testing::Values(Bug{"EmptyGrid", empty_grid, Kind::invalid_launch, "n=0"},
                    Bug{"SecondWarp", second_warp, Kind::assertion, "n=33"},
                    Bug{"RowsInGridY", rows_in_grid_y, Kind::invalid_launch, "n=65536"},
                    Bug{"ShortIndex", short_index, Kind::data_race, "n=65537"},
                    Bug{"ExactMultiple", exact_multiple, Kind::out_of_bounds, "n=600"},
                    Bug{"RaggedTail", ragged_tail, Kind::out_of_bounds, "n=65 block=64"},
                    Bug{"OddOffset", odd_offset, Kind::misaligned, "n=4 offset=1"},
                    Bug{"Aliased", aliased, Kind::data_race, "n=2 in=[0] in_place=1"},
                    Bug{"NotANumber", not_a_number, Kind::undefined_arithmetic, "n=1 in=[nan]"},
                    Bug{"Subnormal", subnormal, Kind::assertion, "n=1 in=[1e-45]"},
                    Bug{"Duplicates", duplicates, Kind::data_race, "n=2 keys=[0]"},
                    Bug{"SumOverflow", sum_overflow, Kind::assertion, "n=2148 in=[999760]"}),
    testing::PrintToStringParamName());

}  // namespace hidden
