// The client and the real worker, on the fake driver.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "device/client/live_gpu.hpp"
#include "tests/device/fake_gpu.hpp"
#include "tests/device/test_job.hpp"

namespace warpdiff::detail::device {
namespace {

using State = GpuAnswer::State;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr int poison_int = static_cast<int>(0xcdcdcdcd);

class Worker : public testing::Test {
 protected:
  GpuOutcome outcome_of(const TestJob& test, const GpuSettings& settings = three_runs) {
    const GpuAnswer answer = gpu.run(test.job, settings);
    EXPECT_EQ(answer.state, State::answered) << answer.reason;
    return answer.outcome.value();
  }

  /// Runs a kernel whose only argument is where it stores an int.
  int output_of(const std::string& kernel) {
    TestJob test(kernel);
    test.add_argument(test.add_buffer("out", sizeof(int)));
    return get<int>(outcome_of(test).results.at(0).at(0));
  }

  GpuOutcome store_at(std::int64_t offset, std::size_t buffer_bytes = 400) {
    TestJob test("store");
    test.add_argument(test.add_buffer("out", buffer_bytes) + offset);
    test.add_argument(7);
    return outcome_of(test);
  }

  Status status_of(const Launch& shape) {
    TestJob test("nothing");
    test.job.shape = shape;
    return outcome_of(test).status;
  }

  LiveGpu gpu{worker_command()};
};

TEST(Probe, TellsAMachineWithNoGpuFromABrokenOne) {
  struct Case {
    std::string driver_mode;
    std::string absence;
    bool broken;
  };
  for (const Case& test :
       {Case{"stub", "no NVIDIA driver", false}, Case{"no_device", "finds no GPU", false},
        Case{"no_context", "cuDevicePrimaryCtxRetain failed", true}}) {
    LiveGpu gpu(worker_command(test.driver_mode));
    EXPECT_FALSE(gpu.availability().gpu);
    EXPECT_EQ(gpu.availability().broken, test.broken);
    const GpuAnswer answer = gpu.run(TestJob("nothing").job, three_runs);
    EXPECT_EQ(answer.state, test.broken ? State::failed : State::absent);
    EXPECT_THAT(answer.reason, HasSubstr(test.absence));
  }
}

TEST(Probe, FindsThisMachineSoundWithOrWithoutAGpu) {
  const GpuAvailability probe = LiveGpu({WORKER}).availability();
  EXPECT_FALSE(probe.broken) << probe.absence;
  EXPECT_EQ(probe.gpu.has_value(), probe.absence.empty());
}

TEST_F(Worker, NamesItsGpu) {
  const GpuIdentity identity = gpu.availability().gpu.value();
  EXPECT_EQ(identity.target.name, "Fake GPU");
  EXPECT_EQ(identity.target.architecture, 90);
  EXPECT_EQ(identity.driver, "for CUDA 13.0");
}

TEST_F(Worker, StartsEveryRunFromTheSameMemory) {
  constexpr std::size_t far = (std::size_t{9} << 20) + 4;
  TestJob test("increment");
  test.add_buffer("empty", 0);
  test.add_argument(test.add_buffer("sparse", far + 6) + far);
  test.memory(1).write(100, Bytes(std::size_t{5} << 20, 1));
  put(test.memory(1), far, 41);
  Contents expected = test.memory(1);
  put(expected, far, 42);

  const GpuOutcome outcome = outcome_of(test);
  EXPECT_EQ(outcome.completed_runs, 3);
  EXPECT_THAT(outcome.results, ElementsAre(ElementsAre(test.memory(0), expected)));
  EXPECT_TRUE(outcome.guard_damage.empty());
}

TEST_F(Worker, CopiesOnlyWhatChangedAndNoGuardSpace) {
  constexpr int chunk = Contents::chunk_bytes;
  TestJob test("count_uploaded");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  test.add_buffer("table", 8 * chunk);
  test.memory(1).write(0, Bytes(8 * chunk, 1));
  const auto count = [&] { return get<int>(outcome_of(test, {.runs = 1}).results.at(0).at(0)); };
  EXPECT_EQ(count(), 8 * chunk);
  EXPECT_EQ(count(), 0);
  put(test.memory(1), 3 * chunk, 2);
  EXPECT_EQ(count(), chunk);
  test.kernel.gpu_symbol = "count_downloaded";
  EXPECT_EQ(count(), 3 * (sizeof(int) + 8 * chunk));
}

TEST_F(Worker, StartsFromTheJobsMemoryWhateverCameBefore) {
  constexpr std::size_t size = 3 * Contents::chunk_bytes + 20;
  std::mt19937 random(6);
  const auto any_int = [&](const Contents& contents) {
    return random() % (contents.size() / 4) * 4;
  };
  Contents memory(size, poison_byte);
  for (int launch = 0; launch < 200; ++launch) {
    if (random() % 8 == 0) {
      memory = Contents(size + random() % 2 * 4, poison_byte);
    } else if (random() % 2 == 0) {
      put(memory, any_int(memory), launch);
    }
    const bool overruns = random() % 8 == 0;
    const std::size_t offset = overruns ? memory.size() : any_int(memory);
    TestJob test("increment", random() % 8 == 0 ? 1 : 0);
    test.add_argument(test.add_buffer("data", memory.size()) + offset);
    test.memory(0) = memory;
    if (!overruns) {
      put(memory, offset, get<int>(memory, offset) + 1);
    }
    const GpuOutcome outcome = outcome_of(test);
    ASSERT_THAT(outcome.results, ElementsAre(ElementsAre(memory))) << launch;
    ASSERT_EQ(outcome.guard_damage.size(), overruns ? 1 : 0) << launch;
    if (random() % 4 == 0) {
      memory = test.memory(0);
    }
  }
}

TEST_F(Worker, LaunchesCooperativelyWhenAsked) {
  EXPECT_EQ(output_of("is_cooperative"), 0);
  TestJob test("is_cooperative");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  test.job.cooperative = true;
  EXPECT_EQ(get<int>(outcome_of(test).results.at(0).at(0)), 1);
  test.job.shape.grid = 1000;
  EXPECT_EQ(outcome_of(test).status, Status::invalid_launch);
}

TEST_F(Worker, KeepsEachDistinctResult) {
  TestJob test("alternate");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  const GpuOutcome outcome = outcome_of(test);
  ASSERT_EQ(outcome.results.size(), 2);
  EXPECT_EQ(get<int>(outcome.results[0][0]), 0);
  EXPECT_EQ(get<int>(outcome.results[1][0]), 1);
}

TEST_F(Worker, SetsAndRestoresVariables) {
  TestJob test("use_variables");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  test.add_int_variable("counter", 5);
  test.add_pointer_variable("cursor");
  for (int launch = 0; launch < 2; ++launch) {
    const GpuOutcome outcome = outcome_of(test);
    ASSERT_EQ(outcome.results.size(), 1);
    EXPECT_EQ(get<int>(outcome.results[0][0]), 105);
    EXPECT_EQ(get<int>(outcome.results[0][1]), 6);
  }
}

TEST_F(Worker, PoisonsSharedMemoryBeforeEveryRun) {
  TestJob test("use_shared");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  const GpuOutcome outcome = outcome_of(test);
  ASSERT_EQ(outcome.results.size(), 1);
  EXPECT_EQ(get<int>(outcome.results[0][0]), poison_int);
}

TEST_F(Worker, FindsWritesToGuardSpace) {
  EXPECT_THAT(store_at(400).guard_damage, ElementsAre(FieldsAre(0, 400, 4)));
  EXPECT_THAT(store_at(-8).guard_damage, ElementsAre(FieldsAre(0, -5, 4)));
  EXPECT_THAT(store_at(1000000).guard_damage, ElementsAre(FieldsAre(0, 1000000, 4)));
  EXPECT_THAT(store_at(0, 0).guard_damage, ElementsAre(FieldsAre(0, 0, 4)));
  EXPECT_THAT(store_at(1 << 20, 1 << 20).guard_damage, ElementsAre(FieldsAre(0, 1 << 20, 4)));
  EXPECT_THAT(store_at(396).guard_damage, ElementsAre());
}

TEST_F(Worker, UnmapsABufferThatIsNotInTheJob) {
  ASSERT_EQ(store_at(0).status, Status::completed);
  TestJob test("store");
  test.add_argument(address_space::buffer_address(0));
  test.add_argument(7);
  const GpuOutcome outcome = outcome_of(test);
  EXPECT_EQ(outcome.status, Status::illegal_address);
  EXPECT_EQ(outcome.error_code, 700);
  EXPECT_EQ(outcome.error_name, "cudaErrorIllegalAddress");
  EXPECT_EQ(store_at(0).status, Status::completed);
}

TEST_F(Worker, GivesAnOldBuffersMemoryToANewOneOrBack) {
  const auto created_and_alive = [this](std::size_t slot, std::size_t bytes) {
    TestJob test("count_memories", slot);
    test.add_argument(test.add_buffer("out", bytes));
    const int counts = get<int>(outcome_of(test).results.at(0).at(0));
    return std::pair(counts / 10, counts % 10);
  };
  EXPECT_EQ(created_and_alive(0, 4), std::pair(1, 1));
  EXPECT_EQ(created_and_alive(1, 400), std::pair(1, 1));
  EXPECT_EQ(created_and_alive(2, 4 << 20), std::pair(2, 1));
}

TEST_F(Worker, ReservesOnlyTheAddressesInUse) {
  const auto reservations = [this](std::size_t first_slot) {
    TestJob test("count_reservations", first_slot);
    test.add_argument(test.add_buffer("out", sizeof(int)));
    test.add_buffer("neighbour", 100);
    return get<int>(outcome_of(test).results.at(0).at(0));
  };
  EXPECT_EQ(reservations(0), 2);
  EXPECT_EQ(reservations(address_space::wide_slots), 2);
  EXPECT_EQ(reservations(address_space::first_small_slot), 1);
}

TEST_F(Worker, KeepsAResidentBufferUntilItIsFetched) {
  TestJob test("increment");
  const Address counter = test.add_buffer("counter", sizeof(int));
  test.add_argument(counter);
  put(test.memory(0), 0, 40);
  const auto result = [&](const Residence& residence) {
    return get<int>(outcome_of(test, {.residence = residence}).results.at(0).at(0));
  };
  EXPECT_EQ(result({.staying = {counter}}), 40);
  EXPECT_EQ(outcome_of(TestJob("nothing"), {.residence = {.resident = {counter}}}).status,
            Status::completed);
  EXPECT_EQ(result({.resident = {counter}, .staying = {counter}}), 40);
  EXPECT_EQ(result({.resident = {counter}, .only_fetches = true}), 42);
  EXPECT_EQ(result({}), 41);

  gpu.end_idle_workers();
  EXPECT_THAT(gpu.run(test.job, {.residence = {.resident = {counter}}}).reason,
              HasSubstr("no longer holds `counter`"));
}

TEST_F(Worker, PadsAShortArgumentWithZeros) {
  ASSERT_EQ(store_at(0).status, Status::completed);
  TestJob test("store");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  test.job.arguments.emplace_back();
  EXPECT_EQ(get<int>(outcome_of(test).results.at(0).at(0)), 0);
}

TEST_F(Worker, StaysWarmThroughInvalidLaunches) {
  const int process = output_of("process_id");
  EXPECT_EQ(status_of({0, 1}), Status::invalid_launch);
  EXPECT_EQ(status_of({1, 1, std::size_t{1} << 32}), Status::invalid_launch);
  EXPECT_EQ(status_of({1, 1, 0, (std::size_t{1} << 32) + 8}), Status::invalid_launch);
  EXPECT_EQ(status_of({1, 1, 60000, 60000}), Status::completed);
  EXPECT_EQ(status_of({1, 1, 60000}), Status::invalid_launch);
  EXPECT_EQ(output_of("process_id"), process);
  EXPECT_EQ(output_of("count_modules"), 1);
}

TEST_F(Worker, RaisesTheStackLimitForOneRequestIfItCan) {
  TestJob test("stack_limit");
  test.add_argument(test.add_buffer("out", sizeof(int)));
  const auto limit_given = [&](std::size_t wanted) {
    return get<int>(outcome_of(test, {.stack_bytes = wanted}).results.at(0).at(0));
  };
  EXPECT_EQ(limit_given(9000), 9000);
  EXPECT_EQ(limit_given(0), 1024);
  EXPECT_EQ(limit_given(std::size_t{1} << 40), 1024);
}

TEST_F(Worker, KeepsUpcomingPtxForItsJobAndBlamesNoOtherForIt) {
  const GpuSettings settings{.upcoming = {"ptx", "no PTX at all"}};
  EXPECT_EQ(outcome_of(TestJob("nothing"), settings).status, Status::completed);
  TestJob next("nothing");
  next.build.cubins.clear();
  EXPECT_EQ(outcome_of(next, settings).status, Status::completed);
  next.build.ptx = "no PTX at all";
  EXPECT_THAT(gpu.run(next.job, {}).reason, HasSubstr("cannot load an image built as PTX for"));
}

TEST_F(Worker, CapturesTheFirstRunsPrintingWithinABound) {
  TestJob flood("print");
  flood.add_argument(400000);
  const std::string printed = gpu.run(flood.job, three_runs).printed;
  EXPECT_LT(printed.size(), 1100000);
  EXPECT_THAT(printed, AllOf(testing::StartsWith("line 0\n"), testing::EndsWith("left out]\n")));

  TestJob modest("print");
  modest.add_argument(2);
  EXPECT_EQ(gpu.run(modest.job, three_runs).printed, "line 0\nline 1\n");
}

TEST_F(Worker, AHangCostsOnlyItsLaunch) {
  const int process = output_of("process_id");
  EXPECT_EQ(outcome_of(TestJob("hang"), {.timeout = 0.01, .runs = 3}).status, Status::timed_out);
  EXPECT_EQ(::kill(process, 0), -1);
  EXPECT_EQ(store_at(0).status, Status::completed);
}

TEST_F(Worker, ItsDeathCostsOnlyTheLaunchThatItWasRunning) {
  const GpuAnswer answer = gpu.run(TestJob("kill_worker").job, three_runs);
  EXPECT_EQ(answer.state, State::failed);
  EXPECT_THAT(answer.reason, HasSubstr("worker was lost"));
  for (int launch = 0; launch < 5; ++launch) {
    ASSERT_EQ(::kill(output_of("process_id"), SIGKILL), 0);
  }
}

TEST_F(Worker, SaysWhatTheGpuCannotTake) {
  TestJob huge("nothing");
  huge.add_buffer("table", std::size_t{10} << 30);
  EXPECT_THAT(gpu.run(huge.job, three_runs).reason, HasSubstr("`table` is too large"));

  TestJob newer("nothing");
  newer.build = {.architecture = 120, .ptx = "newer", .cubins = {{120, {}}}};
  const GpuAnswer answer = gpu.run(newer.job, three_runs);
  EXPECT_EQ(answer.state, State::failed);
  EXPECT_THAT(answer.reason, AllOf(HasSubstr("sm_120"), HasSubstr("add 90 to the ARCHITECTURES")));

  TestJob older("nothing");
  older.build = {.architecture = 75, .ptx = "ptx", .cubins = {{75, {}}}};
  EXPECT_EQ(outcome_of(older).status, Status::completed);
}

TEST_F(Worker, ServesManyThreadsAndOutlivesTheOneThatStartedIt) {
  std::vector<int> processes(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(processes.size());
    for (int& process : processes) {
      threads.emplace_back([&] { process = output_of("process_id"); });
    }
  }
  EXPECT_THAT(processes, testing::Each(output_of("process_id")));
}

TEST_F(Worker, IsLeftAloneByAForkOfItsClient) {
  const int process = output_of("process_id");
  EXPECT_EXIT(::_exit(output_of("process_id") != process ? 0 : 1), testing::ExitedWithCode(0), "");
  EXPECT_EQ(output_of("process_id"), process);
}

TEST_F(Worker, EndsWhenItsClientIsKilledInALaunch) {
  // Orphans then become this process's children, and can be waited for.
  ASSERT_EQ(::prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const pid_t client = ::fork();
  if (client == 0) {
    TestJob test("kill_client_and_hang");
    test.add_argument(::getpid());
    gpu.run(test.job, three_runs);
    ::_exit(1);
  }
  int status = 0;
  ASSERT_EQ(::waitpid(client, &status, 0), client);
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_GT(::wait(&status), 0);
  EXPECT_TRUE(WIFEXITED(status));
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace
}  // namespace warpdiff::detail::device
