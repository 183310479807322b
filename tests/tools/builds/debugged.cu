// The program that debugger_test runs under gdb. Its argument names the launch to make.

#include <cassert>
#include <cstdio>
#include <string>
#include <vector>

#include <warpdiff/warpdiff.hpp>

constexpr int side = 45;
constexpr int tile_size = 64;

__global__ void laplace(const int* mask, const float* in, float* out) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int is_inside = mask[index];
  if (index < side * side && is_inside != 0) {
    out[index] = (in[index - 1] + in[index + 1] + in[index - side] + in[index + side]) / 4;
  }
}

__global__ void reverse(int* out, bool with_barrier) {
  __shared__ int tile[tile_size];
  const int own = 100 * blockIdx.x + threadIdx.x;
  tile[threadIdx.x] = own;
  if (with_barrier) {
    __syncthreads();
  }
  const int partner = tile_size - 1 - threadIdx.x;  // after the barrier
  out[blockIdx.x * tile_size + threadIdx.x] = tile[partner];
}

__device__ int square(int value) {
  return value * value;
}

/// Its host branch differs, so warpdiff runs the host program's copy too.
struct Halve {
  int* values;
  __host__ __device__ void operator()() const {
    const int value = values[threadIdx.x];  // in the functor
#ifdef __CUDA_ARCH__
    values[threadIdx.x] = value >> 1;
#else
    values[threadIdx.x] = value / 2;
#endif
  }
};

__global__ void diverge(int* out) {
  const int half = threadIdx.x / 32;
  if (half == 0) {
    __syncthreads();
    out[threadIdx.x] = 1;
  } else {
    __syncthreads();
    out[threadIdx.x] = 2;
  }
}

__global__ void insist(int* out) {
  const int doubled = 2 * threadIdx.x;
  assert(doubled != 10);
  out[threadIdx.x] = square(doubled);
}

__global__ void overshoot(int* out) {
  const unsigned step = threadIdx.x == 3 ? 2 : 1;
  unsigned count = 0;
  while (count != 7) {
    count += step;
  }
  out[threadIdx.x] = static_cast<int>(count);
}

/// The fake driver has a kernel of this name, which stores nothing.
extern "C" __global__ void nothing(int* out) {
  *out = 1;
}

warpdiff::Report run_launch(const std::string& name) {
  warpdiff::Harness h;
  if (name == "laplace") {
    auto mask = h.buffer("mask", std::vector<int>(std::size_t{side} * side, 0));
    auto in = h.buffer("in", std::vector<float>(std::size_t{side} * side, 1));
    auto out = h.buffer("out", std::vector<float>(std::size_t{side} * side, 0));
    return h.run({8, 256}, laplace, mask.data(), in.data(), out.data());
  }
  auto out = h.buffer("out", std::vector<int>(std::size_t{4} * tile_size, 8));
  if (name == "reverse" || name == "race") {
    return h.run({4, tile_size}, reverse, out.data(), name == "reverse");
  }
  if (name == "halve") {
    return h.run({1, 2}, Halve{out.data()});
  }
  if (name == "nothing") {
    return h.run({1, 1}, nothing, out.data());
  }
  if (name == "diverge") {
    return h.run({1, 64}, diverge, out.data());
  }
  return h.run({1, 8}, name == "insist" ? insist : overshoot, out.data());
}

int main(int argc, char** argv) {
  const warpdiff::Report report = run_launch(argc > 1 ? argv[1] : "nothing");
  std::printf("%s", report.text().c_str());
  return report.clean() ? 0 : 1;
}
