// How observe stops host code, and how it works with threads, callbacks and forked children.
// Not for clang-tidy: it holds <<<>>>.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

#include "../../cases/support.hpp"
#include "in_parallel.hpp"

namespace stopping {

using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;
using warpdiff::Verdict;

__global__ void count_up(int* count) {
  ++*count;
}

__global__ void add_one(const int* in, int* out) {
  *out = *in + 1;
}

__global__ void count_slowly(int* count) {
  for (int turn = 0; turn < 1'000'000; ++turn) {
    ++*count;
  }
}

warpdiff::Options capped_at(std::uint64_t launches) {
  warpdiff::Options options;
  options.max_launches = launches;
  return options;
}

class Stopping : public testing::Test {
 protected:
  void launch(unsigned times) const {
    for (unsigned turn = 0; turn != times; ++turn) {
      count_up<<<1, 1>>>(count.data());
    }
  }

  /// Observes code that must reach the launch cap, and returns the number of launches that ran.
  template <class Code>
  int launches_of(Code code) {
    count.assign({0});
    const std::terminate_handler handler = std::get_terminate();
    const Report report = h.observe(code);
    EXPECT_EQ(report.verdict(), Verdict::inconclusive) << report;
    EXPECT_EQ(report.launches().size(), 3);
    EXPECT_EQ(std::get_terminate(), handler);
    EXPECT_EQ(std::uncaught_exceptions(), 0);
    EXPECT_FALSE(std::current_exception());
    return count.to_vector().front();
  }

  Harness h{capped_at(3)};
  warpdiff::Buffer<int> count = h.buffer<int>("count", 1);
};

template <class Code>
struct AtScopeEnd {
  ~AtScopeEnd() { code(); }

  Code code;
};

template <class Code>
AtScopeEnd(Code) -> AtScopeEnd<Code>;

TEST_F(Stopping, UnwindsTheCode) {
  bool was_unwound = false;
  const auto code = [&] {
    const AtScopeEnd cleanup{[&] { was_unwound = true; }};
    launch(UINT_MAX);
  };
  EXPECT_EQ(launches_of(code), 3);
  EXPECT_TRUE(was_unwound);
}

TEST_F(Stopping, LeavesNoexceptFunctionsAndDestructors) {
  EXPECT_EQ(launches_of([&]() noexcept { launch(UINT_MAX); }), 3);
  EXPECT_EQ(launches_of([&] { const AtScopeEnd last{[&] { launch(UINT_MAX); }}; }), 3);
  const auto with_a_handler = [&]() noexcept {
    try {
      launch(UINT_MAX);
    } catch (const std::exception&) {
      ADD_FAILURE();
    }
  };
  EXPECT_EQ(launches_of(with_a_handler), 3);
}

TEST_F(Stopping, KeepsTheLocalsOfAThreadThatIsNotJoined) {
  std::atomic<bool> may_read = false;
  std::atomic<int> seen = 0;
  const auto code = [&] {
    volatile int local = 7;
    std::thread reader([&may_read, &seen, &local] {
      while (!may_read) {
        std::this_thread::yield();
      }
      seen = local;
    });
    launch(UINT_MAX);
  };
  EXPECT_EQ(launches_of(code), 3);
  EXPECT_EQ(launches_of([&] { launch(UINT_MAX); }), 3);
  may_read = true;
  while (seen == 0) {
    std::this_thread::yield();
  }
  EXPECT_EQ(seen, 7);
}

TEST_F(Stopping, RunsTheCodeOnTheCallingThread) {
  std::thread::id inside;
  static_cast<void>(h.observe([&] { inside = std::this_thread::get_id(); }));
  EXPECT_EQ(inside, std::this_thread::get_id());
}

TEST_F(Stopping, LeavesNoexceptCodeThatPollsAfterAFault) {
  const Report report = h.observe([]() noexcept {
    count_up<<<1, 1>>>(nullptr);
    while (cudaStreamQuery(nullptr) != cudaSuccess) {
    }
  });
  cases::only_error(report, Kind::invalid_pointer);
}

TEST_F(Stopping, WaitsForTheEndOfAnOpenMpRegion) {
  EXPECT_EQ(launches_of([&] { in_parallel([&] { launch(5); }); }), 10);
}

TEST_F(Stopping, WaitsForAThreadThatHasLaunched) {
  const auto code = [&] {
    std::atomic<int> stage = 0;
    std::thread other([&] {
      launch(1);
      stage = 1;
      while (stage != 2) {
        std::this_thread::yield();
      }
      launch(1);
    });
    while (stage != 1) {
      std::this_thread::yield();
    }
    launch(5);
    stage = 2;
    other.join();
  };
  EXPECT_EQ(launches_of(code), 7);
}

TEST_F(Stopping, EndsTheProcessIfAnotherThreadNeverEnds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto code = [&] {
    count_up<<<1, 1>>>(nullptr);
    std::thread([&] { launch(UINT_MAX); }).join();
  };
  EXPECT_EXIT(static_cast<void>(h.observe(code)), testing::KilledBySignal(SIGABRT),
              "invalid-pointer");
}

/// An observation and a launch both install signal handlers. Neither may remove the other's.
TEST(Threads, AnObservationOutlastsAnotherThreadsLaunch) {
  std::atomic<bool> is_done = false;
  std::atomic<int> launches = 0;
  std::thread other([&] {
    Harness own;
    auto count = own.buffer("count", std::vector<int>{0});
    for (; !is_done; ++launches) {
      EXPECT_TRUE(cases::has_no_findings(own.run({1, 1}, count_slowly, count.data())));
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  });
  Harness h;
  auto device = h.buffer("device", std::vector<int>{0});
  for (int turn = 0; turn < 10; ++turn) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const Report report = h.observe([&] {
      for (const int before = launches; launches == before;) {
        std::this_thread::yield();
      }
      *device.data() = 1;
    });
    EXPECT_TRUE(report.has(Kind::invalid_pointer)) << report;
  }
  is_done = true;
  other.join();
}

TEST(Callbacks, AReferenceMayUseWarpdiffAndReadManagedMemory) {
  int* managed = nullptr;
  ASSERT_EQ(cudaMallocManaged(&managed, sizeof(int)), cudaSuccess);
  *managed = 4;
  Harness h;
  auto out = h.buffer<int>("out", 1).reference([&] {
    Harness inner;
    auto count = inner.buffer("count", std::vector<int>{*managed});
    EXPECT_TRUE(cases::has_no_findings(inner.run({1, 1}, count_up, count.data())));
    std::vector<int> expected(1);
    EXPECT_EQ(cudaMemcpy(expected.data(), count.data(), sizeof(int), cudaMemcpyDefault),
              cudaSuccess);
    return expected;
  });
  EXPECT_TRUE(cases::has_no_findings(h.observe([&] { add_one<<<1, 1>>>(managed, out.data()); })));
  EXPECT_EQ(out.to_vector().front(), 5);
  EXPECT_EQ(cudaFree(managed), cudaSuccess);
}

TEST(Callbacks, AReferenceMayOwnABuffer) {
  Harness h;
  auto input = std::make_shared<warpdiff::Buffer<int>>(h.buffer("input", std::vector<int>{1}));
  auto out =
      h.buffer<int>("out", 1).reference([owned = std::move(input)] { return owned->to_vector(); });
  out = {};
  EXPECT_EQ(out.size(), 0);
}

TEST(HostFaults, AFaultInsideARuntimeCallIsReported) {
  Harness h;
  auto pointers = h.buffer<void*>("pointers", 1);
  const Report report = h.observe([&] { EXPECT_EQ(cudaMalloc(pointers.data(), 4), cudaSuccess); });
  EXPECT_EQ(cases::only_error(report, Kind::invalid_pointer).cause, "host_dereference");
}

TEST(HostFaults, AForkedChildGoesOnAfterADereference) {
  Harness h;
  auto device = h.buffer("device", std::vector<int>{3});
  int status = 0;
  static_cast<void>(h.observe([&] {
    const pid_t child = fork();
    if (child == 0) {
      _exit(*device.data());
    }
    waitpid(child, &status, 0);
  }));
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 3) << status;
}

TEST(HostFaults, FreeAndDeleteLeaveDeviceMemoryAllocated) {
  int* device = nullptr;
  ASSERT_EQ(cudaMalloc(&device, sizeof(int)), cudaSuccess);
  Harness h;
  cases::only_error(h.observe([&] { delete device; }), Kind::invalid_free);
  cases::only_error(h.observe([&] { delete[] device; }), Kind::invalid_free);
  cases::only_error(h.observe([&] { std::free(device); }), Kind::invalid_free);
  EXPECT_EQ(cudaFree(device), cudaSuccess);
}

}  // namespace stopping
