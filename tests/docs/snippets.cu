// Code that the docs quote and that no other test or example holds. The README's test is run, and
// the rest is only compiled.

#include <vector>

#include <warpdiff/npy.hpp>
#include <warpdiff/pool.hpp>

// The README's test.

#include <warpdiff/gtest.hpp>

struct Reverse {
  const int* in;
  int* out;
  __host__ __device__ void operator()() const {
    __shared__ int tile[256];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[255 - threadIdx.x];
  }
};

TEST(Reverse, AgreesWithGpu) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(256, 7));
  auto out = h.buffer<int>("out", 256);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 256}, Reverse{in.data(), out.data()})));
}

namespace snippets {

struct Saxpy {
  const float* x;
  float* y;
  int n;

  WARPDIFF_HD void operator()() const {
    if (const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < n) {
      y[i] += 2 * x[i];
    }
  }
};

template <class T>
__global__ void transpose(const T* in, T* out) {
  out[threadIdx.x * 16 + threadIdx.y] = in[threadIdx.y * 16 + threadIdx.x];
}

struct Ray {
  int id;
  float length;
};

using Floats = warpdiff::Buffer<float>;

warpdiff::Report running(warpdiff::Harness& h, const Floats& x, const Floats& y, const Floats& in,
                         const Floats& out, unsigned blocks, int n) {
  warpdiff::Report first = h.run({blocks, 256}, Saxpy{x.data(), y.data(), n});
  warpdiff::Report second = h.run({1, dim3(16, 16)}, transpose<float>, in.data(), out.data());
  return first.clean() ? second : first;
}

cudaError_t shipping(const float* x, float* y, unsigned blocks, int n, cudaStream_t stream) {
  cudaError_t status = warpdiff::launch({blocks, 256}, Saxpy{x, y, n}, stream);
  return status;
}

void rules(warpdiff::Harness& h, warpdiff::Buffer<int>& hits, warpdiff::Buffer<Ray>& rays, int n) {
  auto out = h.buffer<float>("out", n).compare(warpdiff::compare::ulps(2));
  hits.compare(warpdiff::compare::unordered());
  rays.compare([](const Ray& emulator, const Ray& gpu) { return emulator.id == gpu.id; });
}

void real_data(warpdiff::Harness& h) {
  auto in = warpdiff::load_npy<float>(h, "in", "activations.npy");
  auto out = h.buffer<float>("out", in.size()).reshape(in.shape());
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, {16, 16}}, transpose<float>, in.data(), out.data())));
  warpdiff::save_npy("out.npy", out);
}

inline void* (*const take)(std::size_t) = nullptr;
inline void (*const give_back)(void*) = nullptr;

void* allocate(std::size_t bytes) {
  return warpdiff::mark_piece(take(bytes), bytes);
}

void release(void* piece) {
  give_back(warpdiff::release_piece(piece));
}

}  // namespace snippets
