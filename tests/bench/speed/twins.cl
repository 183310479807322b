// The kernels of kernels.cuh, but for the shuffle reduction: OpenCL 1.2 has no shuffles.

kernel void saxpy(global const float* x, global float* y, float factor, int count) {
  const int index = get_global_id(0);
  if (index < count) {
    y[index] = factor * x[index] + y[index];
  }
}

kernel void tree_reduction(global const float* in, global float* sums) {
  local float partial[BLOCK_THREADS];
  const uint own = get_local_id(0);
  partial[own] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint stride = BLOCK_THREADS / 2; stride > 0; stride /= 2) {
    if (own < stride) {
      partial[own] += partial[own + stride];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (own == 0) {
    sums[get_group_id(0)] = partial[0];
  }
}

kernel void tiled_matmul(global const float* a, global const float* b, global float* product) {
  local float a_tile[TILE_SIDE][TILE_SIDE];
  local float b_tile[TILE_SIDE][TILE_SIDE];
  const uint x = get_local_id(0);
  const uint y = get_local_id(1);
  const uint column = get_global_id(0);
  const uint row = get_global_id(1);
  float total = 0;
  for (uint start = 0; start < MATRIX_SIDE; start += TILE_SIDE) {
    a_tile[y][x] = a[row * MATRIX_SIDE + start + x];
    b_tile[y][x] = b[(start + y) * MATRIX_SIDE + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 0; step < TILE_SIDE; ++step) {
      total += a_tile[y][step] * b_tile[step][x];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  product[row * MATRIX_SIDE + column] = total;
}

kernel void histogram(global const uint* values, global uint* counts) {
  local uint own_counts[BINS];
  const uint own = get_local_id(0);
  own_counts[own] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = 0; step < VALUES_PER_THREAD; ++step) {
    const uint index = (get_group_id(0) * VALUES_PER_THREAD + step) * BINS + own;
    atomic_add(&own_counts[values[index]], 1u);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&counts[own], own_counts[own]);
}

kernel void stencil(global const float* in, global float* out, uint rows) {
  const uint x = get_global_id(0);
  const uint y = get_global_id(1);
  const uint left = (x + IMAGE_SIDE - 1) % IMAGE_SIDE;
  const uint right = (x + 1) % IMAGE_SIDE;
  const uint up = y == 0 ? rows - 1 : y - 1;
  const uint down = y == rows - 1 ? 0 : y + 1;
  out[y * IMAGE_SIDE + x] =
      0.2f * (in[y * IMAGE_SIDE + x] + in[y * IMAGE_SIDE + left] + in[y * IMAGE_SIDE + right] +
              in[up * IMAGE_SIDE + x] + in[down * IMAGE_SIDE + x]);
}
