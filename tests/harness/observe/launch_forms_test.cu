// Every way to write a __global__ function, and every way to launch one.
// Not for clang-tidy: it holds <<<>>>.

#include <vector>

#include <warpdiff/functor.hpp>

#include "../../cases/support.hpp"

using testing::ElementsAre;

static __global__ void add_static(int* total, int value) {
  *total += value;
}

namespace forms {

namespace {
__global__ void add_anonymous(int* total, int value) {
  *total += value;
}
}  // namespace

__global__ void add(int* total, int value = 1) {
  *total += value;
}

__global__ void add_overloaded(int* total, short value) {
  *total += value;
}

__global__ void add_overloaded(int* total, float value) {
  *total += static_cast<int>(10 * value);
}

template <class T, int Factor = 1>
__global__ void __launch_bounds__(64) add_scaled(T* __restrict__ total, const T value) {
  *total += Factor * value;
}

template <class... Values>
__global__ void add_all(int* total, Values... values) {
  *total += (0 + ... + static_cast<int>(values));
}

struct Terms {
  char small;
  double large[3];
  int* total;
};

__global__ void add_terms(const __grid_constant__ Terms terms, unsigned /*unnamed*/, float (*)[2]) {
  *terms.total += terms.small + static_cast<int>(terms.large[2]);
}

/// Counts how often the host destroys it. A real class would free its memory at that point.
struct Counted {
  __host__ __device__ ~Counted() {
#ifndef __CUDA_ARCH__
    ++*destructions;
#endif
  }

  int value;
  int* destructions;
};

__global__ void add_counted(int* total, Counted counted) {
  atomicAdd(total, counted.value);
}

struct Add {
  int* total;
  int value;
  WARPDIFF_HD void operator()() const { *total += value; }
};

#define LAUNCH_ONE(kernel, ...) kernel<<<1, 1>>>(__VA_ARGS__)

class Forms : public testing::Test {
 protected:
  warpdiff::Harness h;
  warpdiff::Buffer<int> buffer = h.buffer("total", std::vector<int>{0});
  int* total = buffer.data();
};

TEST_F(Forms, RunTakesAnyGlobalFunction) {
  using Overload = void (*)(int*, float);
  for (const warpdiff::Report& report : {
           h.run({1, 1}, add_static, total, 1),
           h.run({1, 1}, add_anonymous, total, 2),
           h.run({1, 1}, static_cast<Overload>(add_overloaded), total, 0.5F),
           h.run({1, 1}, add_scaled<int, 10>, total, 1),
           h.run({1, 1}, add_terms, Terms{20, {0, 0, 30}, total}, 0, nullptr),
       }) {
    EXPECT_TRUE(cases::has_no_findings(report));
  }
  EXPECT_THAT(buffer.to_vector(), ElementsAre(68));
  EXPECT_TRUE(h.run({1, 65}, add_scaled<int>, total, 1).has(warpdiff::Kind::invalid_launch));
}

TEST_F(Forms, ALaunchDeducesAndConvertsAsACallDoes) {
  const warpdiff::Report report = h.observe([&] {
    add<<<1, 1>>>(total);
    ::forms::add_overloaded<<<1, 1, 0, 0>>>(total, 0.5F);
    add_scaled<<<dim3(1), {1, 1}>>>(total, 10);
    LAUNCH_ONE((add_scaled<int, 2>), total, 10.9);
    add_all<<<1, 1>>>(total, 100, 200.0, '\1');
    void (*const table[])(int*, int) = {add_static, add_anonymous};
    for (const auto kernel : table)
      (*kernel)<<<1, 1>>>(total, 1000);
  });
  EXPECT_TRUE(cases::has_no_findings(report));
  EXPECT_THAT(buffer.to_vector(), ElementsAre(2337));
  ASSERT_EQ(report.launches().size(), 7);
  EXPECT_THAT(report.launches()[3].kernel, testing::HasSubstr("add_scaled<int, 2>"));
}

TEST_F(Forms, ALaunchAmongAnothersArgumentsKeepsItsOwnShape) {
  const warpdiff::Report report = h.observe(
      [&] { add<<<1, (add<<<1, 1, 8>>>(total), 1), 24>>>(total, (add<<<1, 1, 16>>>(total), 5)); });
  EXPECT_TRUE(cases::has_no_findings(report));
  std::vector<std::size_t> shared_bytes;
  for (const warpdiff::LaunchInfo& launch : report.launches()) {
    shared_bytes.push_back(launch.shape.shared_bytes);
  }
  EXPECT_THAT(shared_bytes, ElementsAre(8, 16, 24));
  EXPECT_THAT(buffer.to_vector(), ElementsAre(7));
}

TEST_F(Forms, TheRuntimeApiLaunchesToo) {
  const warpdiff::Report report = h.observe([&] {
    int value = 1;
    void* arguments[] = {&total, &value};
    EXPECT_EQ(cudaLaunchKernel(reinterpret_cast<void*>(add), 1, 1, arguments), cudaSuccess);
    EXPECT_EQ(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(add_static), 1, 1, arguments),
              cudaSuccess);
    cudaLaunchConfig_t config{};
    config.gridDim = 1;
    config.blockDim = 1;
    EXPECT_EQ(cudaLaunchKernelEx(&config, add_scaled<int, 10>, total, 1), cudaSuccess);
    EXPECT_EQ(warpdiff::launch({1, 1}, Add{total, 100}), cudaSuccess);
  });
  EXPECT_TRUE(cases::has_no_findings(report));
  EXPECT_THAT(buffer.to_vector(), ElementsAre(112));
}

TEST_F(Forms, NoThreadDestroysAParameter) {
  int destructions = 0;
  const warpdiff::Report report = h.observe([&] {
    add_counted<<<1, 4>>>(total, Counted{1, &destructions});
  });
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_EQ(destructions, 1);
  EXPECT_THAT(buffer.to_vector(), ElementsAre(4));
}

}  // namespace forms
