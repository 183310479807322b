// Host code that ends its process, whole programs, and the runtime API's answers.
// Not for clang-tidy: it holds <<<>>>.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "../../cases/support.hpp"

/// Defined in a source file that CMakeLists.txt generates.
void launch_overrun(int* out);

namespace programs {

using testing::AllOf;
using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::KilledBySignal;
using testing::Not;

__global__ void idle() {}

__global__ void store(int* out) {
  *out = 1;
}

__global__ void __launch_bounds__(256) tiled(int* out) {
  __shared__ int tile[10'000];
  tile[threadIdx.x] = 1;
  __syncthreads();
  *out = tile[*out];
}

struct LaunchesOutsideMain {
  LaunchesOutsideMain() {
    if (is_wanted) {
      idle<<<3, 1>>>();
    }
  }

  ~LaunchesOutsideMain() {
    if (is_wanted) {
      store<<<1, 1>>>(nullptr);
    }
  }

  bool is_wanted = std::getenv("LAUNCH_OUTSIDE_MAIN") != nullptr;
} launches_outside_main;

/// Runs the statement of a death test as `warpdiff run` would run a program.
class WholeProgram : public testing::Test {
 protected:
  WholeProgram() {
    // This style starts the program anew, so that it reads the variable as it loads.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    setenv("WARPDIFF_PROGRAM_REPORT", path_.c_str(), 1);
  }

  ~WholeProgram() override {
    unsetenv("WARPDIFF_PROGRAM_REPORT");
    unsetenv("LAUNCH_OUTSIDE_MAIN");
    std::filesystem::remove(path_);
  }

  std::string report() const {
    return (std::ostringstream() << std::ifstream(path_).rdbuf()).str();
  }

 private:
  std::string path_ = testing::TempDir() + "warpdiff-report-" + std::to_string(getpid());
};

TEST_F(WholeProgram, LaunchesBeforeAndAfterMainAreChecked) {
  setenv("LAUNCH_OUTSIDE_MAIN", "", 1);
  EXPECT_EXIT(std::exit(7), ExitedWithCode(7), "");
  EXPECT_THAT(report(),
              AllOf(HasSubstr("idle"), HasSubstr("invalid_pointer"), Not(HasSubstr("abruptly"))));
}

TEST_F(WholeProgram, ACleanProgramKeepsItsOwnStatus) {
  EXPECT_EXIT((idle<<<1, 1>>>(), std::exit(7)), ExitedWithCode(7), "");
  EXPECT_THAT(report(), HasSubstr(R"("clean")"));
}

TEST_F(WholeProgram, NoLaunchIsInconclusive) {
  EXPECT_EXIT(std::exit(0), ExitedWithCode(0), "");
  EXPECT_THAT(report(), AllOf(HasSubstr("inconclusive"), HasSubstr("no kernel")));
}

TEST_F(WholeProgram, AnErrorIsUncheckedUnlessTheProgramAsksForIt) {
  const auto run = [](bool asks) {
    idle<<<0, 1>>>();
    std::exit(cudaDeviceSynchronize() != cudaSuccess ||
              (asks && cudaGetLastError() != cudaSuccess));
  };
  EXPECT_EXIT(run(false), ExitedWithCode(0), "");
  EXPECT_THAT(report(), AllOf(HasSubstr("invalid_launch"), HasSubstr("unchecked_error")));
  EXPECT_EXIT(run(true), ExitedWithCode(1), "");
  EXPECT_THAT(report(), AllOf(HasSubstr("invalid_launch"), Not(HasSubstr("unchecked_error"))));
}

TEST_F(WholeProgram, TheReportSurvivesAnyEnd) {
  EXPECT_EXIT((store<<<1, 1>>>(nullptr), raise(SIGKILL)), KilledBySignal(SIGKILL), "");
  EXPECT_THAT(report(), HasSubstr("invalid_pointer"));
  EXPECT_EXIT((idle<<<1, 1>>>(), _exit(0)), ExitedWithCode(0), "");
  EXPECT_THAT(report(),
              AllOf(HasSubstr("inconclusive"), HasSubstr("ended abruptly"), HasSubstr("idle")));
}

TEST_F(WholeProgram, EndlessLaunchesAfterAFaultAreEnded) {
  const auto run = [] {
    while (true) {
      store<<<1, 1>>>(nullptr);
    }
  };
  EXPECT_EXIT(run(), ExitedWithCode(1), "");
  EXPECT_THAT(report(), AllOf(HasSubstr("invalid_pointer"), Not(HasSubstr("abruptly"))));
}

TEST(Observe, PrintsItsReportIfTheCodeEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault_and = [](auto end) {
    static_cast<void>(warpdiff::Harness().observe([&] {
      store<<<1, 1>>>(nullptr);
      end();
    }));
  };
  EXPECT_EXIT(fault_and([] { std::exit(5); }), ExitedWithCode(5), "invalid-pointer");
  EXPECT_EXIT(fault_and([] { std::exit(0); }), ExitedWithCode(1), "invalid-pointer");
  EXPECT_EXIT(fault_and([] { std::abort(); }), KilledBySignal(SIGABRT), "invalid-pointer");
}

/// Runs a test inside Harness::observe, with a small GPU as the target.
void on_small_gpu(const std::function<void()>& test) {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  options.target = warpdiff::Target{"Small", 86, 4, 1536, 16, 65536, 101376, 102400};
  const warpdiff::Report report = warpdiff::Harness(options).observe([&] {
    test();
    idle<<<1, 1>>>();
  });
  EXPECT_TRUE(cases::has_no_findings(report));
}

TEST(Runtime, TheDeviceIsTheTarget) {
  on_small_gpu([] {
    cudaDeviceProp device{};
    ASSERT_EQ(cudaGetDeviceProperties(&device, 0), cudaSuccess);
    EXPECT_STREQ(device.name, "Small");
    EXPECT_EQ(device.major * 10 + device.minor, 86);
    int value = 0;
    EXPECT_EQ(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0), cudaSuccess);
    EXPECT_EQ(value, 4);
    EXPECT_EQ(cudaSetDevice(1), cudaErrorInvalidDevice);
    EXPECT_STREQ(cudaGetErrorString(cudaPeekAtLastError()), "invalid device ordinal");
    EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice");
  });
}

TEST(Runtime, OccupancyFollowsAKernelsResources) {
  on_small_gpu([] {
    cudaFuncAttributes attributes{};
    ASSERT_EQ(cudaFuncGetAttributes(&attributes, tiled), cudaSuccess);
    EXPECT_EQ(attributes.sharedSizeBytes, 40'000);
    EXPECT_EQ(attributes.maxThreadsPerBlock, 256);
    int blocks = 0;
    EXPECT_EQ(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 256, 0), cudaSuccess);
    EXPECT_EQ(blocks, 2);
    int threads = 0;
    EXPECT_EQ(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, store), cudaSuccess);
    EXPECT_EQ(blocks * threads, 4 * 1536);
  });
}

TEST(Runtime, StreamsAndEventsRunInOrder) {
  on_small_gpu([] {
    cudaStream_t stream = nullptr;
    cudaEvent_t event = nullptr;
    ASSERT_EQ(cudaStreamCreate(&stream), cudaSuccess);
    ASSERT_EQ(cudaEventCreate(&event), cudaSuccess);
    float time = -1;
    EXPECT_EQ(cudaEventElapsedTime(&time, event, event), cudaErrorInvalidResourceHandle);
    idle<<<1, 1, 0, stream>>>();
    std::string log;
    cudaLaunchHostFunc(
        stream, [](void* text) { *static_cast<std::string*>(text) += "a"; }, &log);
    cudaStreamAddCallback(
        stream,
        [](cudaStream_t, cudaError_t, void* text) { *static_cast<std::string*>(text) += "b"; },
        &log, 0);
    cudaEventRecord(event, stream);
    EXPECT_EQ(cudaEventSynchronize(event), cudaSuccess);
    EXPECT_EQ(log, "ab");
    EXPECT_EQ(cudaEventElapsedTime(&time, event, event), cudaSuccess);
    EXPECT_EQ(time, 0);
    EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
  });
}

TEST(Sources, OneFromWindowsKeepsItsNameAndLines) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 1);
  const warpdiff::Finding finding = cases::only_error(
      h.observe([&] { launch_overrun(out.data()); }), warpdiff::Kind::out_of_bounds);
  const warpdiff::SourcePlace& place = finding.accesses.front().place;
  EXPECT_THAT(place.file, testing::EndsWith("my kernels/from windows.cu"));
  EXPECT_EQ(place.line, 3);
  EXPECT_THAT(place.text, testing::EndsWith("= 1'000; }"));
  EXPECT_THAT(finding.details,
              testing::Contains(testing::StartsWith("launched at from windows.cu:4,")));
}

}  // namespace programs
