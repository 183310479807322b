// Commands that cannot end at once, what a race's finding says, capture's errors, and pools.

#include <fstream>
#include <future>

#include <warpdiff/pool.hpp>

#include "support.hpp"

namespace order {
namespace {

using cases::at_line_with;
using cases::has_no_findings;
using cases::only_error;
using testing::HasSubstr;
using warpdiff::Kind;
using warpdiff::Report;

template <class Code>
Report observe(Code code) {
  return runtime::emulator_alone().observe([&] { code(Resources()); });
}

TEST(CommandRace, NamesBothCommandsTheElementAndTheThread) {
  const warpdiff::Finding race = only_error(observe([](const Resources& make) {
                                              int* data = make.device(8);
                                              add(data, data, 8, 1, make.stream());
                                              (void)cudaMemsetAsync(data + 5, 0, 4, make.stream());
                                            }),
                                            Kind::data_race);
  EXPECT_THAT(race.message, testing::ContainsRegex("add_each in stream 1.*cudaMemset.* stream 2"));
  EXPECT_THAT(race.accesses,
              testing::ElementsAre(at_line_with("to[threadIdx.x]"), at_line_with("add_each<<<"),
                                   at_line_with("cudaMemsetAsync")));
  EXPECT_EQ(race.accesses.at(0).element, 5);
  EXPECT_EQ(race.accesses.at(0).thread.x, 5U);
}

TEST(HostFunction, MayWaitForItsCaller) {
  EXPECT_TRUE(has_no_findings(observe([](const Resources& make) {
    int* data = make.device(1);
    std::promise<void> go;
    EXPECT_CUDA(cudaLaunchHostFunc(
        nullptr, [](void* own) { static_cast<std::promise<void>*>(own)->get_future().wait(); },
        &go));
    add(data, data, 1, 7, nullptr);
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
    go.set_value();
    EXPECT_EQ(runtime::fetch(data, 1).front(), 7);
  })));
}

TEST(HostFunction, MayTellTheHostThatItsStreamHasEnded) {
  const auto read_result = [](bool waits) {
    return observe([waits](const Resources& make) {
      int* result = make.pinned(1);
      std::promise<void> done;
      add(result, result, 1, 7, nullptr);
      EXPECT_CUDA(cudaLaunchHostFunc(
          nullptr, [](void* own) { static_cast<std::promise<void>*>(own)->set_value(); }, &done));
      if (waits) {
        done.get_future().wait();
      }
      EXPECT_EQ(*result, 7);
      EXPECT_CUDA(cudaDeviceSynchronize());
    });
  };
  EXPECT_TRUE(read_result(true).clean());
  EXPECT_TRUE(read_result(false).has(Kind::data_race));
}

TEST(HostFunction, RacesOnTheBytesThatItReads) {
  const auto copy_from = [](int first) {
    return observe([first](const Resources& make) {
      int* host = make.pinned(8);
      int* data = make.device(8);
      add(data, data, 8, 1, nullptr);
      EXPECT_CUDA(cudaDeviceSynchronize());
      copy(host + first, data, 2, make.stream());
      EXPECT_CUDA(cudaLaunchHostFunc(
          make.stream(), [](void* own) { EXPECT_GE(sum_of(static_cast<int*>(own), 4), 0); }, host));
    });
  };
  EXPECT_TRUE(has_no_findings(copy_from(4)));
  only_error(copy_from(3), Kind::data_race);
}

TEST(HostAccess, ByAFileStreamIsCheckedAndSucceeds) {
  const auto save_from = [](int first) {
    return observe([first](const Resources& make) {
      int* host = make.pinned(1024);
      add(host, host, 8, 1, make.stream());
      std::ofstream file(testing::TempDir() + "warpdiff_order_test.bin");
      EXPECT_TRUE(file.write(reinterpret_cast<const char*>(host + first), 2048).flush());
    });
  };
  EXPECT_TRUE(has_no_findings(save_from(8)));
  only_error(save_from(7), Kind::data_race);
}

TEST(PollingKernel, EndsOnceTheHostSetsItsFlag) {
  EXPECT_TRUE(has_no_findings(observe([](const Resources& make) {
    int* flag = make.pinned(1);
    int* data = make.pinned(2);
    copy_once_set(flag, data, data + 1, make.stream());
    data[0] = 5;
    *static_cast<volatile int*>(flag) = 1;
    EXPECT_CUDA(cudaDeviceSynchronize());
    EXPECT_EQ(data[1], 5);
  })));
}

TEST(PollingKernel, EndsOnceALaterKernelSetsItsFlag) {
  EXPECT_TRUE(has_no_findings(observe([](const Resources& make) {
    int* flag = make.device(1);
    int* data = make.device(2);
    cudaStream_t first = make.stream();
    cudaStream_t second = make.stream();
    copy_once_set(flag, data, data + 1, first);
    write_then_set(flag, data, 5, second);
    EXPECT_CUDA(cudaDeviceSynchronize());
    EXPECT_EQ(runtime::fetch(data, 2).back(), 5);
  })));
}

TEST(PollingKernel, IsADeadlockIfItsSetterMustWaitForIt) {
  only_error(observe([](const Resources& make) {
               int* flag = make.device(1);
               int* data = make.device(2);
               copy_once_set(flag, data, data + 1, nullptr);
               write_then_set(flag, data, 5, nullptr);
               (void)cudaDeviceSynchronize();
             }),
             Kind::deadlock);
}

TEST(Capture, AStreamThatIsNotJoinedIsAnError) {
  const Report report = observe([](const Resources& make) {
    int* data = make.device(1);
    cudaStream_t main = make.stream();
    cudaStream_t side = make.stream();
    cudaEvent_t fork = make.event();
    EXPECT_CUDA(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    EXPECT_CUDA(cudaEventRecord(fork, main));
    EXPECT_CUDA(cudaStreamWaitEvent(side, fork));
    add(data, data, 1, 1, side);
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(main, &graph), cudaErrorStreamCaptureUnjoined);
  });
  EXPECT_THAT(only_error(report, Kind::invalid_launch).message, HasSubstr("join"));
}

TEST(Pool, AnOverrunIntoTheNextPieceIsFound) {
  const auto fill = [](int count) {
    return observe([count](const Resources& make) {
      int* block = make.device(16);
      auto* first = static_cast<int*>(warpdiff::mark_piece(block, 8 * sizeof(int)));
      void* second = warpdiff::mark_piece(block + 8, 8 * sizeof(int));
      write_bytes(reinterpret_cast<std::uint8_t*>(first), count, 1, nullptr);
      if (cudaDeviceSynchronize() == cudaSuccess) {
        EXPECT_EQ(warpdiff::release_piece(first), block);
        EXPECT_EQ(warpdiff::release_piece(second), block + 8);
      }
    });
  };
  EXPECT_TRUE(has_no_findings(fill(32)));
  only_error(fill(33), Kind::out_of_bounds);
}

}  // namespace
}  // namespace order
