// Verdicts through a GPU worker, in a long-lived process that meets faults and killed workers. The
// fake driver has kernels of the same names. Nothing here is recorded.

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <future>
#include <random>
#include <thread>
#include <vector>

#include "../../cases/support.hpp"
#include "own_cuda.hpp"
#include "usage.hpp"

extern "C" __global__ void store(int* out, int value) {
  __shared__ int handed;
  if (threadIdx.x == 0) {
    handed = value;
  }
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) {
    *out = handed;
  }
}

extern "C" __global__ void increment(int* counter) {
  ++*counter;
}

/// On the GPU this kernel ends by itself after some seconds, unless it is killed first.
extern "C" __global__ void hang() {
#ifdef WARPDIFF_EMULATOR
  for (volatile unsigned turns = 0; turns != 1; turns = turns + 2) {
  }
#else
  for (const long long start = clock64(); clock64() - start < 15'000'000'000;) {
  }
#endif
}

namespace {

using ::testing::AssertionResult;
using ::testing::HasSubstr;
using warpdiff::GpuMode;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Options;
using warpdiff::Report;
using warpdiff::Verdict;
using Clock = std::chrono::steady_clock;

Options on_live_gpu() {
  Options options;
  options.gpu = GpuMode::require;
  options.gpu_runs = 1;
  return options;
}

/// Whether both sides ran, and the report has this verdict.
AssertionResult ended_as(Verdict verdict, const Report& report) {
  return AssertionResult(report.verdict() == verdict && cases::compared_a_gpu(report))
         << report.text();
}

AssertionResult ended_as(Verdict verdict, Kind kind, const Report& report) {
  return AssertionResult(ended_as(verdict, report) && report.has(kind)) << report.text();
}

/// A harness with one element to work on.
class Bench {
 public:
  Report run_store(int value) { return h_.run({1, 64}, store, out_.data(), value); }
  [[nodiscard]] int stored() const { return out_.to_vector()[0]; }

  AssertionResult stores(int value) {
    const Report report = run_store(value);
    return AssertionResult(ended_as(Verdict::clean, report) && report.findings().empty() &&
                           stored() == value)
           << "it stored " << stored() << " for " << value << ":\n"
           << report.text();
  }

  AssertionResult overruns() {
    return ended_as(Verdict::bug, Kind::out_of_bounds, h_.run({1, 64}, store, out_.data() + 1, 7));
  }

  AssertionResult races() {
    return ended_as(Verdict::bug, Kind::data_race, h_.run({2, 32}, increment, out_.data()));
  }

 private:
  Harness h_{on_live_gpu()};
  warpdiff::Buffer<int> out_ = h_.buffer("out", std::vector<int>(1));
};

// Each of the next two launches forces the worker to be replaced.

void expect_a_fault() {
  const Report report = Harness(on_live_gpu()).run({1, 1}, store, nullptr, 7);
  EXPECT_TRUE(ended_as(Verdict::bug, Kind::invalid_pointer, report));
  EXPECT_THAT(report.text(), HasSubstr("cudaErrorIllegalAddress"));
}

void expect_a_time_out() {
  Options options = on_live_gpu();
  options.timeout = 0.02;
  EXPECT_TRUE(ended_as(Verdict::inconclusive, Kind::timeout, Harness(options).run({1, 32}, hang)));
}

class OnAWorker : public ::testing::Test {
 protected:
  void SetUp() override {
    const GpuMode mode = Options().gpu;
    if (mode == GpuMode::off || mode == GpuMode::replay) {
      GTEST_SKIP() << "WARPDIFF_GPU allows no worker";
    }
    const Report first = Bench().run_store(0);
    if (mode == GpuMode::automatic && first.has(Kind::gpu_unavailable)) {
      GTEST_SKIP() << "there is no GPU";
    }
    ASSERT_TRUE(ended_as(Verdict::clean, first));
    is_fake = first.text().find("Fake GPU") != std::string::npos;
  }

  bool is_fake = false;
};

/// Makes launches, with a new harness for every ten. Of every 100, ten overrun and one races.
class Mixture {
 public:
  /// A real GPU may be shared with other tests, and may then lack the time to make all launches.
  explicit Mixture(bool is_paced) : is_paced_(is_paced) {}

  /// Launches until the total reaches the given count or time runs out, but at least 100 times.
  void run_until(int launches) {
    constexpr std::chrono::microseconds time_for_each(2100);
    do {
      run_a_hundred();
    } while (made_ < launches && !::testing::Test::HasFailure() &&
             (!is_paced_ || Clock::now() - start_ < launches * time_for_each));
  }

  [[nodiscard]] int made() const { return made_; }

 private:
  void run_a_hundred() {
    for (int ten = 0; ten < 10; ++ten) {
      Bench bench;
      ASSERT_TRUE(bench.overruns());
      ASSERT_TRUE(ten == 0 ? bench.races() : bench.stores(-1));
      for (int launch = 2; launch < 10; ++launch) {
        ASSERT_TRUE(bench.stores(made_ + launch));
      }
      made_ += 10;
    }
  }

  bool is_paced_;
  Clock::time_point start_ = Clock::now();
  int made_ = 0;
};

/// TBB and the driver may each start a thread for every core late, and each thread has a stack.
void expect_no_growth(pid_t process, const usage::Holdings& before) {
  SCOPED_TRACE(process == ::getpid() ? "in the test" : "in the worker");
  const long late_threads = std::thread::hardware_concurrency();
  const usage::Holdings now = usage::of(process);
  EXPECT_LE(now.descriptors, before.descriptors);
  EXPECT_LE(now.threads, before.threads + late_threads);
  EXPECT_LE(now.megabytes, before.megabytes + 6 + late_threads);
  EXPECT_LE(now.mappings, before.mappings + 8 * late_threads);
}

TEST_F(OnAWorker, TenThousandLaunchesLeaveNothingBehind) {
  Mixture mixture(/*is_paced=*/!is_fake);
  const auto lose_two_workers_and_run_until = [&](int launches) {
    expect_a_fault();
    expect_a_time_out();
    mixture.run_until(launches);
    EXPECT_LE(usage::children().size(), 2) << "a worker and its spare";
  };
  lose_two_workers_and_run_until(1000);
  const usage::Holdings own = usage::of(::getpid());
  for (const int launches : {2000, 3000, 4000}) {
    lose_two_workers_and_run_until(launches);
  }

  const std::vector<pid_t> workers = usage::children();
  const usage::Holdings workers_own = usage::of(workers.at(0));
  mixture.run_until(10000);
  ASSERT_EQ(usage::children(), workers);
  expect_no_growth(workers[0], workers_own);
  expect_no_growth(::getpid(), own);
  if (mixture.made() < 10000 && !HasFailure()) {
    GTEST_SKIP() << "the GPU had time for only " << mixture.made() << " launches";
  }
}

TEST_F(OnAWorker, OneThreadsFaultReachesNoOtherThread) {
  std::vector<std::future<void>> threads;
  threads.push_back(std::async(std::launch::async, expect_a_fault));
  threads.push_back(std::async(std::launch::async, expect_a_time_out));
  for (const int first : {1000, 2000, 3000}) {
    threads.push_back(std::async(std::launch::async, [first] {
      Bench bench;
      for (int turn = 0; turn < 25; ++turn) {
        EXPECT_TRUE(bench.stores(first + turn));
      }
    }));
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

TEST_F(OnAWorker, ItsDeathAtAnyMomentGivesNoWrongVerdict) {
  std::mt19937 random(1);
  Bench bench;
  for (int round = 0; round < (is_fake ? 50 : 3); ++round) {
    const std::chrono::microseconds delay(random() % 5000);
    const auto killer = std::async(std::launch::async, [delay, worker = usage::children().at(0)] {
      std::this_thread::sleep_for(delay);
      ::kill(worker, SIGKILL);
    });
    for (int value = 0; killer.wait_for(delay.zero()) != std::future_status::ready; ++value) {
      const Report report = bench.run_store(value);
      const bool is_lost = report.has(Kind::gpu_unavailable);
      EXPECT_EQ(report.verdict(), is_lost ? Verdict::inconclusive : Verdict::clean) << report;
      EXPECT_THAT(report.text(), HasSubstr(is_lost ? "worker was lost" : "(live"));
      EXPECT_EQ(bench.stored(), value);
    }
    ASSERT_TRUE(bench.stores(round));
  }
}

TEST_F(OnAWorker, TheProgramsOwnCudaAndTheWorkerOutliveEachOthersFaults) {
  int sum = 0;
  ASSERT_EQ(count_with_own_cuda(sum), cudaSuccess);
  EXPECT_TRUE(Bench().stores(1));
  expect_a_fault();
  ASSERT_EQ(count_with_own_cuda(sum), cudaSuccess);
  EXPECT_EQ(sum, 2);

  EXPECT_EQ(fault_with_own_cuda(), cudaErrorIllegalAddress);
  EXPECT_TRUE(Bench().stores(2));
}

}  // namespace
