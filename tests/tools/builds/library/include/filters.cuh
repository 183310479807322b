#pragma once

constexpr int weight_count = 4;

extern __constant__ int weights[weight_count];
extern __device__ unsigned calls;

/// Counts the call, and gives value * weights[which] + the library's bias.
__device__ int weigh(int value, int which);
/// Exchanges values between a block's threads, end for end.
__device__ int mirror(int value, bool with_barrier);
__device__ int load(const int* values, int index);

__global__ void apply_weights(const int* in, int* out);
__global__ void read_calls(unsigned* out);

template <class T>
__device__ __noinline__ T twice(T value) {
  return value + value;
}

int bias_on_host();
