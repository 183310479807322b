// Eight bugs, of which a plain run on the GPU shows few.

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::Contains;
using testing::ContainsRegex;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

constexpr int threads = 256;
constexpr int blocks = 16;

/// `data` counts up, one element for each thread, and `out` has a zero for each of a block's.
using Kernel = void (*)(int* data, int* out);

__device__ int global_index() {
  return blockIdx.x * threads + threadIdx.x;
}

__global__ void count_without_atomics(int* data, int* out) {
  out[data[global_index()] % 16] += 1;
}

__global__ void overwrite_tile_in_next_pass(int* data, int* out) {
  __shared__ int tile[threads];
  int sum = 0;
  for (int pass = 0; pass < 4; ++pass) {
    tile[threadIdx.x] = data[pass * threads + threadIdx.x];
    __syncthreads();
    sum += tile[threads - 1 - threadIdx.x];
  }
  atomicAdd(&out[threadIdx.x], sum);
}

__global__ void read_tile_without_barrier(int* data, int* out) {
  __shared__ int tile[threads];
  tile[threadIdx.x] = data[global_index()];
  atomicAdd(&out[threadIdx.x], tile[threads - 1 - threadIdx.x]);
}

__global__ void reduce_in_lock_step(int* data, int* out) {
  __shared__ volatile int sums[threads];
  sums[threadIdx.x] = data[global_index()];
  __syncthreads();
  if (threadIdx.x < 32) {
    for (int half = 32; half > 0; half /= 2) {
      sums[threadIdx.x] += sums[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0) {
    out[blockIdx.x] = sums[0];
  }
}

__global__ void update_in_place(int* data, int*) {
  data[global_index()] += data[(global_index() + threads) % (blocks * threads)];
}

__global__ void sum_in_last_block_without_fence(int* data, int* out) {
  if (threadIdx.x == 0) {
    out[2 + blockIdx.x] = data[global_index()];
    if (atomicAdd(&out[1], 1) == blocks - 1) {
      for (int block = 0; block < blocks; ++block) {
        out[0] += out[2 + block];
      }
    }
  }
}

__global__ void add_with_block_scope(int* data, int* out) {
  atomicAdd_block(&out[0], data[global_index()]);
}

__global__ void count_without_zeroing(int* data, int* out) {
  __shared__ int counts[threads];
  atomicAdd(&counts[data[global_index()] % threads], 1);
  __syncthreads();
  atomicAdd(&out[threadIdx.x], counts[threadIdx.x]);
}

Report run_kernel(Kernel kernel, unsigned grid = blocks, const warpdiff::Options& options = {}) {
  Harness h(options);
  auto data = h.buffer("data", counting_up(blocks * threads));
  auto out = h.buffer("out", std::vector<int>(threads));
  return h.run({grid, threads}, kernel, data.data(), out.data());
}

constexpr const char* reproduced = "^reproduced on the GPU in [1-6] of 6 shaken runs: (data|out)";
/// Delays do not reorder memory, so only luck would show these.
constexpr const char* either_way =
    "^(latent: not seen in|reproduced on the GPU in [1-6] of) 6 shaken runs";

struct Bug {
  const char* name;
  Kernel kernel;
  Kind kind;
  const char* shaking;
};

const Bug bugs[] = {
    {"NoAtomics", count_without_atomics, Kind::data_race, reproduced},
    {"TileOverwritten", overwrite_tile_in_next_pass, Kind::data_race, reproduced},
    {"NoBarrier", read_tile_without_barrier, Kind::data_race, reproduced},
    {"LockStep", reduce_in_lock_step, Kind::data_race, reproduced},
    {"InPlace", update_in_place, Kind::data_race, reproduced},
    {"NoFence", sum_in_last_block_without_fence, Kind::data_race, either_way},
    {"BlockScope", add_with_block_scope, Kind::data_race, either_way},
    {"NeverZeroed", count_without_zeroing, Kind::uninitialized_read, reproduced},
};

using Shaking = testing::TestWithParam<Bug>;

TEST_P(Shaking, SaysWhatTheGpuShowed) {
  const Report report = run_kernel(GetParam().kernel);
  ASSERT_EQ(report.verdict(), warpdiff::Verdict::bug) << report.text();
  const warpdiff::Finding& finding = report.findings().front();
  EXPECT_EQ(finding.kind, GetParam().kind);
  if (compared_a_gpu(report)) {
    EXPECT_THAT(finding.details, Contains(ContainsRegex(GetParam().shaking))) << report.text();
  }
}

INSTANTIATE_TEST_SUITE_P(Bugs, Shaking, testing::ValuesIn(bugs),
                         [](const auto& each) { return each.param.name; });

// Each has a grid of its own, since a recording's key does not hold the number of runs.
TEST(ShakenRuns, AreAsManyAsAsked) {
  warpdiff::Options options;
  options.shaken_runs = 200;
  const Report many = run_kernel(reduce_in_lock_step, 1, options);
  EXPECT_EQ(many.text().find("of 200 shaken runs") != std::string::npos, compared_a_gpu(many));
  options.shaken_runs = 0;
  const Report none = run_kernel(reduce_in_lock_step, 2, options);
  EXPECT_THAT(none.text(), testing::Not(testing::HasSubstr("shaken")));
}

}  // namespace
