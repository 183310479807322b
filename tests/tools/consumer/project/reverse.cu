#include <warpdiff/gtest.hpp>

#if __CUDA_ARCH__ == 900 && !(defined(__CUDA_ARCH_FEAT_SM90_ALL) && __CUDA_ARCH_SPECIFIC__ == 900)
#error "a pass does not know that its architecture is 90a"
#endif

template <bool WithBarrier>
struct Reverse {
  const int* in;
  int* out;
  __host__ __device__ void operator()() const {
    __shared__ int tile[256];
    tile[threadIdx.x] = in[threadIdx.x];
    if (WithBarrier) {
      __syncthreads();
    }
    out[threadIdx.x] = tile[255 - threadIdx.x];
  }
};

TEST(Reverse, AgreesWithGpu) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(256, 7));
  auto out = h.buffer<int>("out", 256);
  warpdiff::Report report = h.run({1, 256}, Reverse<true>{in.data(), out.data()});
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_EQ(out.to_vector()[0], 7);
}

TEST(Reverse, RacesWithoutItsBarrier) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(256, 7));
  auto out = h.buffer<int>("out", 256);
  warpdiff::Report report = h.run({1, 256}, Reverse<false>{in.data(), out.data()});
  EXPECT_TRUE(report.has(warpdiff::Kind::data_race)) << report.text();
}
