#pragma once

// A Hopper GEMM with specialised warps: c = a * transpose(b). One thread feeds a ring of stages
// with tensor copies, and a warp group multiplies them. Each stage has an mbarrier for each
// direction.

#include "instructions.cuh"

namespace specialised {

constexpr int rows = 64;
constexpr int columns = 32;
constexpr int depth = 64;
constexpr int stages = 3;
constexpr int consumers = 128;
constexpr int threads = consumers + 32;

struct Stage {
  half a[rows][depth];
  half b[columns][depth];
};

static __global__ void gemm(const __grid_constant__ CUtensorMap a,
                            const __grid_constant__ CUtensorMap b,
                            const __grid_constant__ CUtensorMap c, int steps) {
  __shared__ alignas(1024) Stage ring[stages];
  __shared__ alignas(128) float result[rows][columns];
  __shared__ std::uint64_t full[stages];
  __shared__ std::uint64_t empty[stages];
  if (threadIdx.x < stages) {
    initialise(full[threadIdx.x], 1);
    initialise(empty[threadIdx.x], consumers);
  }
  __syncthreads();

  if (threadIdx.x >= consumers) {
    for (int step = 0; step < steps && threadIdx.x == consumers; ++step) {
      const int stage = step % stages;
      wait_for_phase(empty[stage], step / stages - 1);
      arrive_and_expect(full[stage], sizeof(Stage));
      start_load(ring[stage].a, a, step * depth, blockIdx.y * rows, full[stage]);
      start_load(ring[stage].b, b, step * depth, blockIdx.x * columns, full[stage]);
    }
    return;
  }

  float sums[columns / 8][4] = {};
  for (int step = 0; step < steps; ++step) {
    const int stage = step % stages;
    wait_for_phase(full[stage], step / stages);
    fence_products();
    for (int along = 0; along < depth; along += 16) {
      start_product(sums, &ring[stage].a[0][along], &ring[stage].b[0][along]);
    }
    commit_products();
    wait_for_products<1>();  // The last step's products are done, so its stage is free.
    if (step > 0) {
      arrive(empty[(step - 1) % stages]);
    }
  }
  wait_for_products<0>();

  store_rows(result[threadIdx.x / 32 * 16], columns, sums);
  fence_async_proxy();
  sync_warp_group();
  if (threadIdx.x == 0) {
    start_store(c, blockIdx.x * columns, blockIdx.y * rows, result);
    commit_stores();
    wait_for_stores<0>();
  }
}

}  // namespace specialised
