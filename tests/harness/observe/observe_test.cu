// Harness::observe: what it reports of many launches, and what the host code sees.
// Not for clang-tidy: it holds <<<>>> and inline PTX.

#include <cassert>
#include <stdexcept>
#include <thread>
#include <vector>

#include "../../cases/support.hpp"

namespace observed {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Kind;
using warpdiff::Report;
using warpdiff::Verdict;

__global__ void fill(int* out, int value) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void copy(const int* in, int* out) {
  assert(in[threadIdx.x] == 7);
  out[threadIdx.x] = in[threadIdx.x];
}

__global__ void count_aloud(int* count) {
  printf("%d", ++*count);
}

__global__ void races(int* out) {
  *out = threadIdx.x;
}

__global__ void fill_by_video_instruction(int* out) {
  int value = 0;
  asm("vmad.u32.u32.u32 %0, %1, %1, %2;" : "=r"(value) : "r"(2), "r"(3));
  out[threadIdx.x] = value;
}

__global__ void store_wide(float4* out) {
  *out = make_float4(1, 2, 3, 4);
}

__global__ void use_shared(int* out, int last) {
  extern __shared__ int cells[];
  cells[last] = 5;
  __syncthreads();
  *out = cells[last];
}

/// Tests of host code use these options so that they need no recordings.
warpdiff::Options without_gpu() {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  return options;
}

std::vector<Kind> kinds_of(const Report& report) {
  std::vector<Kind> kinds;
  for (const warpdiff::Finding& finding : report.findings()) {
    kinds.push_back(finding.kind);
  }
  return kinds;
}

TEST(Observe, EachLaunchSeesTheResultOfThoseBefore) {
  warpdiff::Harness h;
  auto middle = h.buffer<int>("middle", 8);
  auto out = h.buffer<int>("out", 8);
  const Report report = h.observe([&] {
    fill<<<1, 4>>>(middle.data(), 7);
    std::thread([&] { fill<<<2, 2>>>(middle.data() + 4, 7); }).join();
    copy<<<1, 8>>>(middle.data(), out.data());
  });
  EXPECT_TRUE(cases::has_no_findings(report));
  EXPECT_EQ(report.launches().size(), 3);
  EXPECT_THAT(out.to_vector(), Each(7));
}

TEST(Observe, NoLaunchIsInconclusive) {
  EXPECT_EQ(warpdiff::Harness().observe([] {}).verdict(), Verdict::inconclusive);
}

TEST(Observe, OneBugInManyLaunchesIsOneFinding) {
  warpdiff::Harness h(without_gpu());
  auto out = h.buffer<int>("out", 1);
  const Report report = h.observe([&] {
    fill<<<1, 1>>>(out.data(), 0);
    for (int threads = 2; threads < 52; ++threads) {
      races<<<1, threads>>>(out.data());
    }
  });
  const warpdiff::Finding race = cases::only_error(report, Kind::data_race);
  EXPECT_EQ(race.launch, 1);
  EXPECT_THAT(race.details, Contains("this happened 49 more times, last in launch 51"));
  EXPECT_EQ(report.findings().size(), 1) << report;
}

TEST(Observe, ARepeatedLaunchHasItsEffectsEachTime) {
  warpdiff::Harness h(without_gpu());
  auto count = h.buffer("count", std::vector<int>{0});
  testing::internal::CaptureStdout();
  const Report report = h.observe([&] {
    for (const int start : {0, 0, 1, 0}) {
      count.assign({start});
      count_aloud<<<1, 1>>>(count.data());
      count_aloud<<<1, 1>>>(count.data());
    }
  });
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "12122312");
  EXPECT_THAT(count.to_vector(), ElementsAre(2));
  EXPECT_EQ(report.launches().size(), 8);
}

TEST(Observe, AFaultIsStickyAndEndsTheChecking) {
  warpdiff::Harness h;
  auto out = h.buffer("out", std::vector<int>{0});
  const Report report = h.observe([&] {
    fill<<<1, 1>>>(nullptr, 1);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(cudaFree(nullptr), cudaErrorIllegalAddress);
    while (true) {
      fill<<<1, 1>>>(out.data(), 2);
      cudaDeviceSynchronize();
    }
  });
  cases::only_error(report, Kind::invalid_pointer);
  EXPECT_FALSE(report.has(Kind::unchecked_error)) << report;
  EXPECT_EQ(report.text().find("(700)") != std::string::npos, cases::compared_a_gpu(report));
  EXPECT_EQ(report.launches().size(), 1);
  EXPECT_THAT(out.to_vector(), ElementsAre(0));
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(Observe, EachFaultGivesTheErrorThatTheGpuDoes) {
  warpdiff::Harness h;
  auto zeros = h.buffer("zeros", std::vector<int>(8));
  const auto error_after = [&](auto launch) {
    cudaError_t status = cudaSuccess;
    const Report report = h.observe([&] {
      launch();
      status = cudaDeviceSynchronize();
    });
    EXPECT_EQ(report.verdict(), Verdict::bug) << report;
    return status;
  };
  EXPECT_EQ(error_after([&] { copy<<<1, 1>>>(zeros.data(), zeros.data()); }), cudaErrorAssert);
  EXPECT_EQ(error_after([&] { store_wide<<<1, 1>>>(reinterpret_cast<float4*>(zeros.data() + 1)); }),
            cudaErrorMisalignedAddress);
}

TEST(Observe, AnInvalidLaunchIsTheLastErrorUntilThatIsTaken) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 1);
  const Report report = h.observe([&] {
    fill<<<1, dim3(33, 33)>>>(out.data(), 1);
    std::thread([] { EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess); }).join();
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_NE(cudaPeekAtLastError(), cudaSuccess);
    EXPECT_NE(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    fill<<<1, 1>>>(out.data(), 2);
  });
  EXPECT_THAT(kinds_of(report), ElementsAre(Kind::invalid_launch)) << report;
  EXPECT_THAT(out.to_vector(), ElementsAre(2));
}

TEST(Observe, AnErrorThatIsDroppedIsUnchecked) {
  warpdiff::Harness h(without_gpu());
  constexpr int line = __LINE__;
  const Report report = h.observe([&] {
    fill<<<1, 1>>>(nullptr, 1);
    cudaDeviceSynchronize();
  });
  ASSERT_THAT(kinds_of(report), ElementsAre(Kind::invalid_pointer, Kind::unchecked_error));
  const std::vector<warpdiff::Access>& calls = report.findings()[1].accesses;
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(calls[0].place.line, line + 2);
  EXPECT_EQ(calls[1].place.line, line + 3);
}

TEST(Observe, AnErrorThatIsLeftToTheCallerIsPartOfItsFinding) {
  warpdiff::Harness h(without_gpu());
  const Report report = h.observe([&] { fill<<<1, 1>>>(nullptr, 1); });
  EXPECT_THAT(kinds_of(report), ElementsAre(Kind::invalid_pointer));
  EXPECT_TRUE(report.has(Kind::unchecked_error)) << report;
}

TEST(Observe, CodeThatPollsAfterAFaultIsStopped) {
  warpdiff::Harness h(without_gpu());
  const Report report = h.observe([&] {
    fill<<<1, 1>>>(nullptr, 1);
    while (cudaStreamQuery(nullptr) != cudaSuccess) {
    }
  });
  EXPECT_THAT(kinds_of(report), ElementsAre(Kind::invalid_pointer, Kind::not_checked));
}

TEST(Observe, ManagedMemoryMayBeFilledInParts) {
  const auto fill_halves = [](int halves) {
    return warpdiff::Harness(without_gpu()).observe([&] {
      int* out = nullptr;
      ASSERT_EQ(cudaMallocManaged(&out, 8 * sizeof(int)), cudaSuccess);
      for (int half = 0; half < halves; ++half) {
        fill<<<1, 4>>>(out + 4 * half, 1);
      }
      ASSERT_EQ(cudaFree(out), cudaSuccess);
    });
  };
  EXPECT_TRUE(fill_halves(1).has(Kind::unwritten_output));
  EXPECT_TRUE(cases::has_no_findings(fill_halves(2)));
}

TEST(Observe, AnOutputThatIsFilledLaterDoesNotCoverForAnother) {
  const auto partial_ones = [](const std::vector<int>& halves) {
    const Report report = warpdiff::Harness(without_gpu()).observe([&] {
      for (const int count : halves) {
        int* same_line = nullptr;
        ASSERT_EQ(cudaMallocManaged(&same_line, 8 * sizeof(int)), cudaSuccess);
        for (int half = 0; half < count; ++half) {
          fill<<<1, 4>>>(same_line + 4 * half, 1);
        }
        ASSERT_EQ(cudaFree(same_line), cudaSuccess);
      }
      int* other_line = nullptr;
      ASSERT_EQ(cudaMallocManaged(&other_line, 8 * sizeof(int)), cudaSuccess);
      fill<<<1, 4>>>(other_line, 1);
      ASSERT_EQ(cudaFree(other_line), cudaSuccess);
    });
    return report.findings().size();
  };
  EXPECT_EQ(partial_ones({2, 2}), 1);
  EXPECT_EQ(partial_ones({2, 1}), 2);
}

TEST(Observe, AnExceptionPassesUnlessItTellsOfABug) {
  warpdiff::Harness h(without_gpu());
  auto out = h.buffer<int>("out", 1);
  const auto launch_and_throw = [&](int* target) {
    return h.observe([&] {
      fill<<<1, 1>>>(target, 1);
      throw std::runtime_error(cudaGetErrorString(cudaDeviceSynchronize()));
    });
  };
  EXPECT_THROW(static_cast<void>(launch_and_throw(out.data())), std::runtime_error);
  EXPECT_TRUE(launch_and_throw(nullptr).has(Kind::invalid_pointer));
  const auto nest = [&] { return h.observe([] {}); };
  EXPECT_THROW(static_cast<void>(h.observe(nest)), warpdiff::Error);
}

TEST(Observe, TheCapStopsEndlessLaunches) {
  warpdiff::Options options = without_gpu();
  options.max_launches = 3;
  warpdiff::Harness h(options);
  auto out = h.buffer<int>("out", 1);
  const auto launch = [&](unsigned count) {
    return h.observe([&] {
      for (unsigned index = 0; index != count; ++index) {
        fill<<<1, 1>>>(out.data(), index);
      }
    });
  };
  EXPECT_TRUE(cases::has_no_findings(launch(3)));
  const Report report = launch(UINT_MAX);
  EXPECT_EQ(report.verdict(), Verdict::inconclusive);
  EXPECT_EQ(report.launches().size(), 3);
}

TEST(Observe, KernelsThatAreNotPickedStillRun) {
  const auto check = [](const char* kernels) {
    warpdiff::Options options = without_gpu();
    options.kernels = kernels;
    warpdiff::Harness h(options);
    auto cells = h.buffer<int>("cells", 2);
    return h.observe([&] {
      races<<<1, 2>>>(cells.data());
      fill<<<1, 2>>>(cells.data(), 7);
      copy<<<1, 2>>>(cells.data(), cells.data());
    });
  };
  const Report report = check("copy");
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_TRUE(report.has(Kind::not_checked));
  EXPECT_EQ(report.launches().size(), 1);
  EXPECT_EQ(check("fill, observed::ra*").verdict(), Verdict::bug);
  EXPECT_EQ(check("absent").verdict(), Verdict::inconclusive);
}

TEST(Observe, TheCodeGoesOnAfterWhatIsUnsupportedAndIsNotBlamedForIt) {
  warpdiff::Harness h;
  auto middle = h.buffer("middle", std::vector<int>(4));
  auto out = h.buffer<int>("out", 4);
  const Report report = h.observe([&] {
    fill_by_video_instruction<<<1, 4>>>(middle.data());
    copy<<<1, 4>>>(middle.data(), out.data());
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  });
  EXPECT_EQ(report.verdict(), Verdict::inconclusive) << report;
  EXPECT_EQ(report.has(Kind::not_checked), !cases::compared_a_gpu(report)) << report;
  if (cases::compared_a_gpu(report)) {
    EXPECT_THAT(out.to_vector(), Each(7));
  }
}

TEST(Observe, ABugAfterWhatIsUnsupportedIsStillFound) {
  warpdiff::Harness h(without_gpu());
  auto out = h.buffer<int>("out", 4);
  const Report report = h.observe([&] {
    fill_by_video_instruction<<<1, 4>>>(out.data());
    fill<<<1, 5>>>(out.data(), 1);
  });
  EXPECT_EQ(cases::only_error(report, Kind::out_of_bounds).launch, 1);
}

TEST(Observe, AKernelOptsInToMoreSharedMemory) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 1);
  constexpr int bytes = 60'000;
  const auto launch = [&] { use_shared<<<1, 1, bytes>>>(out.data(), bytes / 4 - 1); };
  cases::only_error(h.observe(launch), Kind::invalid_launch);
  const auto opt_in = cudaFuncAttributeMaxDynamicSharedMemorySize;
  EXPECT_EQ(cudaFuncSetAttribute(use_shared, opt_in, 1 << 20), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(use_shared, opt_in, bytes), cudaSuccess);
  EXPECT_TRUE(cases::has_no_findings(h.observe(launch)));
  EXPECT_EQ(cudaFuncSetAttribute(use_shared, opt_in, 48 << 10), cudaSuccess);
}

TEST(Observe, ACooperativeGridMustFitTheGpu) {
  warpdiff::Harness h;
  const Report report = h.observe([&] {
    int* out = nullptr;
    void* arguments[] = {&out};
    EXPECT_EQ(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(races), 100'000, 1024, arguments),
              cudaErrorCooperativeLaunchTooLarge);
  });
  EXPECT_THAT(cases::only_error(report, Kind::invalid_launch).message, HasSubstr("cooperative"));
}

}  // namespace observed
