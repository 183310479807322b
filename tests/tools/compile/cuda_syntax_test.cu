// Runs the syntax that the compile step has to rewrite.
// Not for clang-tidy: it holds <<<>>> and inline PTX.

#include <vector>

#include <warpdiff/gtest.hpp>

namespace {

constexpr int threads = 8;

/// Passes each thread's number to its mirror image, which works only in memory that a block shares.
template <class T>
__device__ void mirror(T* cells, int* out) {
  cells[threadIdx.x] = blockIdx.x * threads + threadIdx.x;
  __syncthreads();
  out[blockIdx.x * threads + threadIdx.x] = cells[threads - 1 - threadIdx.x];
  __syncthreads();
}

__global__ void specifiers(int* out) {
  static volatile __shared__ unsigned long long a[threads];
  [[maybe_unused]] int __shared__ static b[threads];
  __shared__ alignas(16) float c[threads];
  __device__ __shared__ __align__(16) short d[threads];
  mirror(a, out);
  mirror(b, out);
  mirror(c, out);
  mirror(d, out);
}

__global__ void declarators(int* out) {
  __shared__ int grid[2][threads], *pointer, (*rows)[threads];
  static_assert(std::extent_v<decltype(grid)> == 2 && sizeof(grid) == 2 * threads * sizeof(int));
  if (threadIdx.x == 0) {
    rows = grid;
    pointer = rows[1];
  }
  __syncthreads();
  mirror(pointer, out);
}

__global__ void inline_types(int* out) {
  __shared__ struct __align__(16) {
    int cells[threads];
  }
  a;
  union Both {
    int cells[threads];
    float other;
  } __shared__ b;
  mirror(a.cells, out);
  mirror(b.cells, out);
}

template <class T, int N>
struct Storage {
  struct Type {
    T cells[N];
  };
};

template <class T, int N>
__global__ void dependent(int* out) {
  __shared__ typename Storage<T, N>::Type storage;
  __shared__ T cells[N + 1];
  mirror(storage.cells, out);
  [=] { mirror(cells, out); }();
}
template __global__ void dependent<char, threads>(int*);

template <class T>
struct Dynamic {
  __device__ operator T*() {
    extern __shared__ int memory[];
    return reinterpret_cast<T*>(memory);
  }
};

__global__ void dynamic(int* out) {
  extern float __shared__ floats[];
  extern __shared__ int rows[][threads];
  mirror(floats, out);
  mirror(rows[1], out);
  mirror<double>(Dynamic<double>(), out);
  mirror<short>(Dynamic<short>(), out);
}

namespace outer {
__shared__ int tile[threads];
extern __shared__ int pool[];
extern __shared__ int pool[];
}  // namespace outer

struct HasItsOwnTile {
  int* tile;
  __device__ int first() const { return tile[0]; }
};

__global__ void namespace_scope(int* out) {
  using namespace outer;
  mirror(outer::tile, out);
  mirror(pool, out);
  int own = 0;
  mirror(tile + HasItsOwnTile{&own}.first(), out);
}

__global__ void lambdas(int* out) {
  __shared__ int cells[threads];
  [] { cells[threadIdx.x] = blockIdx.x * threads + threadIdx.x; }();
  __syncthreads();
  const auto read = [=](auto index) { return cells[index]; };
  const auto hide = [](int cells) { return cells; };
  out[blockIdx.x * threads + threadIdx.x] = hide(read(threads - 1 - threadIdx.x));
}

__global__ void jumps(int* out) {
  switch (gridDim.x) {
    case 1:
      __shared__ int cells[threads];
      break;
    default:
      mirror(cells, out);
  }
}

struct Named {
  const char* name;
  void (*kernel)(int*);
};

warpdiff::Harness emulator_alone() {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  return warpdiff::Harness(options);
}

TEST(CudaSyntax, EveryFormOfSharedMemoryIsSharedByOneBlock) {
  const std::vector<int> mirrored = {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8};
  for (const Named& form :
       {Named{"specifiers", specifiers}, Named{"declarators", declarators},
        Named{"inline_types", inline_types}, Named{"dependent<char>", dependent<char, threads>},
        Named{"dependent<double>", dependent<double, threads>}, Named{"dynamic", dynamic},
        Named{"namespace_scope", namespace_scope}, Named{"lambdas", lambdas},
        Named{"jumps", jumps}}) {
    SCOPED_TRACE(form.name);
    warpdiff::Harness h = emulator_alone();
    auto out = h.buffer<int>("out", mirrored.size());
    EXPECT_TRUE(warpdiff::is_clean(h.run({2, threads, 64}, form.kernel, out.data())));
    EXPECT_EQ(out.to_vector(), mirrored);
  }
}

struct Ratio {
  constexpr __host__ __device__ Ratio(double above, double below) : value(above / below) {}
  float value;
};

const float third = 1.0 / 3;
__device__ float fifths[] = {1.0F / 5, 0.4};
__constant__ Ratio seventh(1, 7);

__noinline__ __device__ float ninth(int index) {
  static const float ninths[] = {1.0F / 9, 2.0 / 9};
  return ninths[index];
}

__device__ float infinity = 1.0F / 0.0F;

__global__ void constants(float* out) {
  out[0] = third;
  out[1] = fifths[1];
  out[2] = seventh.value;
  out[3] = ninth(threadIdx.x);
  out[4] = infinity;
}

// The image has no static constructors, so an inexact initialiser must not need one.
TEST(CudaSyntax, InexactConstantsKeepTheirValues) {
  warpdiff::Harness h = emulator_alone();
  auto out = h.buffer<float>("out", 5);
  EXPECT_TRUE(warpdiff::is_clean(h.run({1, 1}, constants, out.data())));
  EXPECT_EQ(out.to_vector(), (std::vector<float>{1.0F / 3, 0.4F, 1.0F / 7, 1.0F / 9, INFINITY}));
}

__global__ void lane(int* out, bool use_ptx) {
  int id = 0;
  asm volatile("" : "+r"(id)::"memory");
  if (use_ptx) {
    asm("mov.u32 %0, %%laneid;" : "=r"(id));
  }
  *out = id;
}

TEST(CudaSyntax, InlinePtxRunsFromPtxOnlyWhereItIsReached) {
  warpdiff::Harness h = emulator_alone();
  auto out = h.buffer<int>("out", 1);
  for (const bool use_ptx : {false, true}) {
    const warpdiff::Report report = h.run({1, 1}, lane, out.data(), use_ptx);
    EXPECT_TRUE(warpdiff::is_clean(report));
    EXPECT_EQ(report.text().find("ran from PTX") != std::string::npos, use_ptx) << report;
  }
}

}  // namespace
