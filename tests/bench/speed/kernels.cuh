#pragma once

// The benchmark's kernels. twins.cl has the same in OpenCL C.

#include "work.hpp"

namespace bench {

static __global__ void saxpy(const float* x, float* y, float factor, int count) {
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index < count) {
    y[index] = factor * x[index] + y[index];
  }
}

static __global__ void tree_reduction(const float* in, float* sums) {
  __shared__ float partial[block_threads];
  const unsigned own = threadIdx.x;
  partial[own] = in[blockIdx.x * block_threads + own];
  __syncthreads();
  for (unsigned stride = block_threads / 2; stride > 0; stride /= 2) {
    if (own < stride) {
      partial[own] += partial[own + stride];
    }
    __syncthreads();
  }
  if (own == 0) {
    sums[blockIdx.x] = partial[0];
  }
}

template <unsigned Side = matrix_side>
static __global__ void tiled_matmul(const float* a, const float* b, float* product) {
  __shared__ float a_tile[tile_side][tile_side];
  __shared__ float b_tile[tile_side][tile_side];
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  const unsigned column = blockIdx.x * tile_side + x;
  const unsigned row = blockIdx.y * tile_side + y;
  float total = 0;
  for (unsigned start = 0; start < Side; start += tile_side) {
    a_tile[y][x] = a[row * Side + start + x];
    b_tile[y][x] = b[(start + y) * Side + column];
    __syncthreads();
    for (unsigned step = 0; step < tile_side; ++step) {
      total += a_tile[y][step] * b_tile[step][x];
    }
    __syncthreads();
  }
  product[row * Side + column] = total;
}

static __global__ void shuffle_reduction(const float* in, float* sums) {
  const unsigned index = blockIdx.x * block_threads + threadIdx.x;
  float total = in[index];
  for (unsigned offset = 16; offset > 0; offset /= 2) {
    total += __shfl_down_sync(0xffffffff, total, offset);
  }
  if (index % 32 == 0) {
    sums[index / 32] = total;
  }
}

static __global__ void histogram(const unsigned* values, unsigned* counts) {
  __shared__ unsigned own_counts[bins];
  own_counts[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned step = 0; step < values_per_thread; ++step) {
    const unsigned index = (blockIdx.x * values_per_thread + step) * bins + threadIdx.x;
    atomicAdd(&own_counts[values[index]], 1U);
  }
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own_counts[threadIdx.x]);
}

/// Five points, wrapping round at the edges.
static __global__ void stencil(const float* in, float* out, unsigned rows) {
  const unsigned x = blockIdx.x * tile_side + threadIdx.x;
  const unsigned y = blockIdx.y * tile_side + threadIdx.y;
  const unsigned left = (x + image_side - 1) % image_side;
  const unsigned right = (x + 1) % image_side;
  const unsigned up = y == 0 ? rows - 1 : y - 1;
  const unsigned down = y == rows - 1 ? 0 : y + 1;
  out[y * image_side + x] =
      0.2F * (in[y * image_side + x] + in[y * image_side + left] + in[y * image_side + right] +
              in[up * image_side + x] + in[down * image_side + x]);
}

template <class T>
static __global__ void increment(T* values) {
  ++values[blockIdx.x * block_threads + threadIdx.x];
}

/// Every thread overruns its buffer, and every pair of neighbours races.
static __global__ void faulty(unsigned* values, unsigned count) {
  const unsigned index = blockIdx.x * block_threads + threadIdx.x;
  values[index / 2] = index;
  values[count + index] = 0;
}

/// An inclusive scan in one pass. If `HandsOver`, each block looks back over the totals that the
/// blocks before it have published. Otherwise each block scans only its own part.
template <bool HandsOver>
__global__ void look_back_scan(const unsigned* in, unsigned* out, unsigned* ticket,
                               volatile unsigned* totals, volatile unsigned* flags) {
  __shared__ unsigned sums[block_threads];
  __shared__ unsigned tile;
  __shared__ unsigned before;
  if (threadIdx.x == 0) {
    tile = HandsOver ? atomicAdd(ticket, 1) : blockIdx.x;
    before = 0;
  }
  __syncthreads();
  const unsigned index = tile * block_threads + threadIdx.x;
  sums[threadIdx.x] = in[index];
  __syncthreads();
  for (unsigned step = 1; step < block_threads; step *= 2) {
    const unsigned lower = threadIdx.x >= step ? sums[threadIdx.x - step] : 0;
    __syncthreads();
    sums[threadIdx.x] += lower;
    __syncthreads();
  }
  if (HandsOver && threadIdx.x == 0) {
    if (tile != 0) {
      while (flags[tile - 1] == 0) {
      }
      __threadfence();
      before = totals[tile - 1];
    }
    totals[tile] = before + sums[block_threads - 1];
    __threadfence();
    flags[tile] = 1;
  }
  __syncthreads();
  out[index] = before + sums[threadIdx.x];
}

}  // namespace bench
