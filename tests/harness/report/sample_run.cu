// Tests of every outcome, whose reports formats_test.py and page_test.py read. They need no GPU:
// their mismatches are between host and device branches.

#include <cmath>
#include <cstdlib>
#include <thread>
#include <vector>

#include <warpdiff/gtest.hpp>

namespace {

struct Reverse {
  const int* in;
  int* out;

  __host__ __device__ void operator()() const {
    __shared__ int tile[256];
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = in[i];
    if (blockIdx.x != 5) {
      __syncthreads();
    }
    out[i] = tile[blockDim.x - 1 - threadIdx.x];
  }
};

TEST(Reverse, Races) {
  warpdiff::Harness h;
  auto in = h.buffer("in", std::vector<int>(16 * 192, 7));
  auto out = h.buffer<int>("out", in.size());
  EXPECT_TRUE(warpdiff::is_clean(h.run({16, 192}, Reverse{in.data(), out.data()})));
}

struct Vignette {
  float* image;
  int width;

  __host__ __device__ void operator()() const {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const float distance = hypotf(x - 40.0F, y - 20.0F) / 16;
#ifdef __CUDA_ARCH__
    image[y * width + x] = 1 / (1 + distance);
#else
    image[y * width + x] = 1 / (1 + fmaxf(distance, 0.8F));
#endif
  }
};

TEST(Vignette, Differs) {
  constexpr int height = 44;
  constexpr int width = 100;
  warpdiff::Harness h;
  auto image = h.buffer<float>("image", height * width).reshape({height, width});
  const warpdiff::Launch launch{{width / 16, height / 8}, {16, 8}};
  EXPECT_TRUE(warpdiff::is_clean(h.run(launch, Vignette{image.data(), width})));
}

struct Scatter {
  float* out;
  unsigned size;

  __host__ __device__ void operator()() const {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < size;
         i += gridDim.x * blockDim.x) {
      const unsigned hash = (i ^ i >> 7) * 2654435761U;
      float value = 1;
#ifdef __CUDA_ARCH__
      if (hash % 4001 == 0) {
        continue;
      }
      value += hash % 3001 == 0 ? (hash >> 16) / 65536.0F : 0;
#endif
      out[i] = value + (hash & 1);
    }
  }
};

TEST(Large, TenMillionElements) {
  warpdiff::Harness h;
  auto out = h.buffer<float>("out", 10'000'000).reshape({2'500, 4'000});
  out.compare(warpdiff::compare::exact());
  EXPECT_TRUE(warpdiff::is_clean(h.run({4, 64}, Scatter{out.data(), 10'000'000})));
}

__global__ void fill(int* out) {
  out[threadIdx.x] = 1;
}

warpdiff::Report fill_32(std::size_t size) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", size);
  return h.run({1, 32}, fill, out.data());
}

TEST(Fill, IsClean) {
  std::thread other([] { EXPECT_TRUE(warpdiff::is_clean(fill_32(32))); });
  EXPECT_TRUE(warpdiff::is_clean(fill_32(32)));
  other.join();
}

TEST(Fill, OverrunsOften) {
  for (std::size_t launch = 0; launch < 200; ++launch) {
    EXPECT_FALSE(fill_32(1 + launch % 31).clean());
  }
}

TEST(Fill, FailsOtherwise) {
  EXPECT_TRUE(warpdiff::is_clean(fill_32(32)));
  FAIL();
}

TEST(Dying, EndsTheProcess) {
  EXPECT_TRUE(warpdiff::is_clean(fill_32(32)));
  std::_Exit(EXIT_SUCCESS);
}

template <class T, int Size>
struct Collide {
  T* out;
  __host__ __device__ void operator()() const;
};

TEST(Awkward, Names) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("</script><img src=x>]]>&\"'{0}[a](1)\x01\x1b[2J\n\xff\uffff größe", 1);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 2}, Collide<int, 2>{out.data()})));
}

template <class T, int Size>
__host__ __device__ void Collide<T, Size>::operator()() const {
  *out = threadIdx.x;  // </code></script><script>document.title = "run"</script> ]]> -->
}

}  // namespace
