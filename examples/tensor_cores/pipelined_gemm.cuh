#pragma once

// An Ampere-style GEMM: c = a * transpose(b). While a block multiplies one slice along K, the next
// two are on their way into shared memory.

#include "instructions.cuh"

namespace pipelined {

constexpr int side = 64;
constexpr int depth = 32;
constexpr int stages = 3;
constexpr int threads = 128;

/// a is m by k, and b is n by k. The tiles must divide them. Each warp computes 16 rows.
static __global__ void gemm(const half* a, const half* b, float* c, int n, int k) {
  __shared__ alignas(16) half a_tiles[stages][side][depth];
  __shared__ alignas(16) half b_tiles[stages][side][depth];
  const int steps = k / depth;
  const auto fetch = [&](int step) {
    for (int at = threadIdx.x * 8; at < side * depth && step < steps; at += threads * 8) {
      const int row = at / depth;
      const int column = at % depth;
      start_copy(&a_tiles[step % stages][row][column],
                 a + (blockIdx.y * side + row) * k + step * depth + column);
      start_copy(&b_tiles[step % stages][row][column],
                 b + (blockIdx.x * side + row) * k + step * depth + column);
    }
  };

  for (int step = 0; step < stages - 1; ++step) {
    fetch(step);
    commit_copies();
  }
  const int first_row = threadIdx.x / 32 * 16;
  float sums[side / 8][4] = {};
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<stages - 2>();
    __syncthreads();  // This slice has come, and the stage of the last one is free.
    fetch(step + stages - 1);
    commit_copies();  // An empty group near the end keeps the count right.
    for (int along = 0; along < depth; along += 16) {
      std::uint32_t left[4];
      load_tile(left, &a_tiles[step % stages][first_row][along], depth);
      for (int tile = 0; tile < side / 8; tile += 2) {
        std::uint32_t right[4];
        load_tile(right, &b_tiles[step % stages][tile * 8][along], depth);
        multiply(sums[tile], left, right[0], right[2]);
        multiply(sums[tile + 1], left, right[1], right[3]);
      }
    }
  }
  store_rows(c + (blockIdx.y * side + first_row) * n + blockIdx.x * side, n, sums);
}

}  // namespace pipelined
