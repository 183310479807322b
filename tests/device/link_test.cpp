// Failures of the worker and of the link to it, over many launches.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <thread>

#include "core/os/files.hpp"
#include "core/os/process.hpp"
#include "device/client/live_gpu.hpp"
#include "device/protocol/channel.hpp"
#include "tests/device/fake_gpu.hpp"
#include "tests/device/test_job.hpp"

namespace warpdiff::detail::device {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Link : public testing::Test {
 protected:
  Link() {
    counter.add_argument(counter.add_buffer("counter", 64));
    put(counter.memory(0), 0, 0);
    fault.add_argument(Address{0});
    fault.add_argument(7);
  }

  /// The command that runs a shell command and then the worker.
  [[nodiscard]] Arguments after(const std::string& script) const {
    return join({{"sh", "-c", script + "; exec \"$@\"", file}, worker_command()});
  }
  [[nodiscard]] Arguments logging_starts() const { return after("echo $$ >>\"$0\""); }

  /// The logged workers that have not been reaped.
  [[nodiscard]] std::vector<pid_t> workers() const {
    std::vector<pid_t> found;
    for (const std::string& line : split_lines(read_text(file))) {
      if (::kill(std::stoi(line), 0) == 0) {
        found.push_back(std::stoi(line));
      }
    }
    return found;
  }

  /// Adds one on the GPU. Returns why that failed, or an empty string if the sum was right.
  std::string count(LiveGpu& gpu) {
    const GpuAnswer answer = gpu.run(counter.job, three_runs);
    if (answer.outcome) {
      Contents& memory = counter.memory(0);
      put(memory, 0, get<int>(memory) + 1);
      EXPECT_THAT(answer.outcome->results, ElementsAre(ElementsAre(memory)));
    }
    EXPECT_EQ(answer.reason.empty(), answer.outcome.has_value());
    return answer.reason;
  }

  void spoil_worker(LiveGpu& gpu) const {
    EXPECT_EQ(gpu.run(fault.job, three_runs).outcome.value().status, Status::illegal_address);
  }

  ScratchFolder scratch;
  std::string file = scratch.path() / "file";
  TestJob counter{"increment"};
  TestJob fault{"store"};
};

TEST_F(Link, CutAtAnyByteCostsAtMostThatLaunch) {
  LiveGpu gpu(join({{RELAY, file}, worker_command()}));
  const std::size_t acknowledgement = message_header(MessageKind::working, {}).size();
  for (std::size_t bytes = 0; bytes < 300; bytes += 12) {
    write_text(file, std::to_string(bytes));
    if (bytes < acknowledgement) {
      EXPECT_EQ(count(gpu), "") << "a launch that was not taken up is sent again";
    } else {
      EXPECT_THAT(count(gpu), AllOf(HasSubstr("was lost: it hung up"), HasSubstr(RELAY)));
    }
    EXPECT_EQ(count(gpu), "") << bytes;
  }
}

TEST_F(Link, AWorkerKilledAtAnyMomentGivesNoWrongAnswer) {
  LiveGpu gpu(logging_starts());
  std::mt19937 random(5);
  for (int round = 0; round < 40; ++round) {
    ASSERT_EQ(count(gpu), "");
    const std::chrono::microseconds delay(random() % 2000);
    const std::vector<pid_t> victim = workers();
    const std::jthread killer([delay, worker = victim.at(0)] {
      std::this_thread::sleep_for(delay);
      ::kill(worker, SIGKILL);
    });
    while (workers() == victim) {
      EXPECT_THAT(count(gpu), testing::AnyOf("", HasSubstr("was lost")));
    }
  }
}

TEST_F(Link, ThatIsDownAtFirstIsTriedAgain) {
  LiveGpu gpu(after("test -e \"$0\" || exit 255"));
  EXPECT_THAT(count(gpu), HasSubstr("could not be started: it hung up"));
  write_text(file, "");
  EXPECT_EQ(count(gpu), "");
}

TEST_F(Link, IsNotTakenForDeadDuringALongLaunch) {
  constexpr Seconds patience = 8 * heartbeat_interval;
  const GpuAnswer answer = LiveGpu(worker_command(), patience)
                               .run(TestJob("hang").job, {.timeout = 1.25 * patience.count()});
  ASSERT_TRUE(answer.outcome) << answer.reason;
  EXPECT_EQ(answer.outcome->status, Status::timed_out);
}

TEST_F(Link, ASpareIsKeptOnlyAfterAFaultAndMayBeLost) {
  LiveGpu gpu(logging_starts());
  const auto await_spare = [&] {
    EXPECT_EQ(count(gpu), "");
    while (workers().size() < 2) {
      std::this_thread::yield();
    }
    return workers().back();
  };
  EXPECT_EQ(count(gpu), "");
  EXPECT_EQ(workers().size(), 1);

  spoil_worker(gpu);
  const pid_t spare = await_spare();
  spoil_worker(gpu);
  ::kill(await_spare(), SIGKILL);
  EXPECT_EQ(workers().front(), spare);
  spoil_worker(gpu);
  EXPECT_EQ(count(gpu), "");
}

TEST_F(Link, FaultsAndTimeOutsLeaveNoProcessOrDescriptorBehind) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto at_first = descriptors();
  {
    LiveGpu gpu(logging_starts());
    for (int round = 0; round < 20; ++round) {
      spoil_worker(gpu);
      EXPECT_TRUE(gpu.run(TestJob("hang").job, {.timeout = 0.001}).outcome);
      EXPECT_EQ(count(gpu), "");
      EXPECT_LE(workers().size(), 2);
    }
  }
  EXPECT_THAT(workers(), ElementsAre());
  EXPECT_EQ(descriptors(), at_first);
}

class ResourceGroups : public Link {
 protected:
  /// What the worker's CUDA_VISIBLE_DEVICES is, or why it was not started.
  std::string visible_with(const char* allocation, const char* visible) {
    // Run in a child, so that this process's environment stays as it is.
    const auto start_worker = [&] {
      ::setenv("CTEST_RESOURCE_GROUP_COUNT", "2", 1);
      ::unsetenv("CTEST_RESOURCE_GROUP_0_GPUS");
      ::setenv("CTEST_RESOURCE_GROUP_1_GPUS", allocation, 1);
      visible != nullptr ? ::setenv("CUDA_VISIBLE_DEVICES", visible, 1)
                         : ::unsetenv("CUDA_VISIBLE_DEVICES");
      const GpuAvailability hello =
          LiveGpu(after("printf %s \"$CUDA_VISIBLE_DEVICES\" >\"$0\"")).availability();
      if (hello.broken) {
        write_text(file, hello.absence);
      }
      ::_exit(0);
    };
    EXPECT_EXIT(start_worker(), testing::ExitedWithCode(0), "");
    return read_text(file);
  }
};

TEST_F(ResourceGroups, ChooseTheWorkersGpu) {
  EXPECT_EQ(visible_with("id:3,slots:1;id:4,slots:1", nullptr), "3");
  EXPECT_EQ(visible_with("id:1,slots:2", "5,GPU-8f2e"), "GPU-8f2e");
  EXPECT_THAT(visible_with("id:2,slots:1", "5,6"), HasSubstr("is only \"5,6\""));
  EXPECT_THAT(visible_with("id:left,slots:1", nullptr), HasSubstr("not a device's number"));
}

}  // namespace
}  // namespace warpdiff::detail::device
