// Not for clang-tidy: it needs the settings in CMakeLists.txt, and holds inline PTX.

#include <algorithm>
#include <cstdio>
#include <string_view>

#include <warpdiff/warpdiff.hpp>

#ifdef WARPDIFF_EMULATOR
#include <only_emulator.hpp>
#else
#include <only_nvcc.hpp>
#endif

#ifdef NDEBUG
#error "the build type has dropped the kernels' assertions"
#endif

#if !defined(__CUDACC_RELAXED_CONSTEXPR__) || !defined(__CUDACC_EXTENDED_LAMBDA__)
#error "a pass does not know of nvcc's options"
#endif

#ifdef __CUDACC_DEBUG__
#error "this must cost the experiment with -G, and not the build"
#endif

static_assert(FROM_LIBRARY && FROM_NVCC_OPTIONS && FROM_LATER_CALL);
static_assert(std::string_view(FROM_ARGUMENT) == "$a, `b`");
static_assert(__cplusplus >= 202002L);

struct Lane {
  unsigned* out;
  __host__ __device__ void operator()() const {
    unsigned lane = 0;
#ifdef __CUDA_ARCH__
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
#else
    lane = threadIdx.x % 32;
#endif
#pragma unroll
    for (unsigned copy = 0; copy < 2; ++copy) {
      out[threadIdx.x * 2 + copy] = std::min(lane, +largest);
    }
  }
};

bool lanes_are_right() {
  warpdiff::Harness h;
  auto out = h.buffer<unsigned>("out", 6);
  const warpdiff::Report report = h.run({1, 3}, Lane{out.data()});
  std::fputs(report.text().c_str(), stdout);
  return report.clean() && out.to_vector() == std::vector<unsigned>{0, 0, 1, 1, 1, 1};
}
