#pragma once

// Fused attention: out = softmax(q * transpose(k)) * v, with the scores kept in registers. Each
// warp has 16 queries, and the block goes through the keys 16 at a time, rescaling as larger scores
// come.

#include <cstring>

#include "instructions.cuh"

namespace attention {

constexpr int width = 32;
constexpr int queries = 32;
constexpr int threads = 64;

__device__ inline std::uint32_t as_halves(float low, float high) {
  const half2 pair = __floats2half2_rn(low, high);
  std::uint32_t bits = 0;
  memcpy(&bits, &pair, sizeof bits);
  return bits;
}

/// Combines the values of the four lanes that share a row.
template <class Combine>
__device__ float across_row(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(~0U, value, 1));
  return combine(value, __shfl_xor_sync(~0U, value, 2));
}

static __global__ void attend(const half* q, const half* k, const half* v, float* out, int steps) {
  __shared__ alignas(16) half q_tile[queries * width];
  __shared__ alignas(16) half k_tiles[2][16 * width];
  __shared__ alignas(16) half v_tiles[2][16 * width];
  const int own = threadIdx.x * 8;
  const auto fetch = [&](int step) {
    if (step < steps) {
      start_copy(&k_tiles[step % 2][own], k + step * 16 * width + own);
      start_copy(&v_tiles[step % 2][own], v + step * 16 * width + own);
    }
  };
  for (int at = own; at < queries * width; at += threads * 8) {
    start_copy(&q_tile[at], q + blockIdx.x * queries * width + at);
  }
  fetch(0);
  commit_copies();

  const int first_row = threadIdx.x / 32 * 16;
  float sums[width / 8][4] = {};
  float largest[2] = {-INFINITY, -INFINITY};
  float total[2] = {};
  for (int step = 0; step < steps; ++step) {
    fetch(step + 1);
    commit_copies();
    wait_for_copies<1>();
    __syncthreads();  // Every thread's part of this step's tiles has come.

    float scores[2][4] = {};
    std::uint32_t left[4];
    std::uint32_t right[4];
    for (int along = 0; along < width; along += 16) {
      load_tile(left, &q_tile[first_row * width + along], width);
      load_tile(right, &k_tiles[step % 2][along], width);
      multiply(scores[0], left, right[0], right[2]);
      multiply(scores[1], left, right[1], right[3]);
    }
    for (int row = 0; row < 2; ++row) {
      const float own_scores[] = {scores[0][2 * row], scores[0][2 * row + 1], scores[1][2 * row],
                                  scores[1][2 * row + 1]};
      float most = largest[row];
      for (const float score : own_scores) {
        most = fmaxf(most, score);
      }
      most = across_row(most, [](float one, float other) { return fmaxf(one, other); });
      const float rescale = expf(largest[row] - most);
      largest[row] = most;
      total[row] *= rescale;
      for (float(&tile)[4] : sums) {
        tile[2 * row] *= rescale;
        tile[2 * row + 1] *= rescale;
      }
      for (int half_tile = 0; half_tile < 2; ++half_tile) {
        const float first = expf(own_scores[2 * half_tile] - most);
        const float second = expf(own_scores[2 * half_tile + 1] - most);
        left[2 * half_tile + row] = as_halves(first, second);
        total[row] += first + second;
      }
    }
    for (int tile = 0; tile < width / 8; tile += 2) {
      load_tile<true>(right, &v_tiles[step % 2][tile * 8], width);
      multiply(sums[tile], left, right[0], right[1]);
      multiply(sums[tile + 1], left, right[2], right[3]);
    }
    __syncthreads();  // The next step's fetch overwrites these tiles.
  }

  for (int row = 0; row < 2; ++row) {
    const float whole = across_row(total[row], [](float one, float other) { return one + other; });
    for (float(&tile)[4] : sums) {
      tile[2 * row] /= whole;
      tile[2 * row + 1] /= whole;
    }
  }
  store_rows(out + (blockIdx.x * queries + first_row) * width, width, sums);
}

}  // namespace attention
