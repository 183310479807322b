#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "core/model/serial.hpp"
#include "core/os/files.hpp"
#include "device/client/live_gpu.hpp"
#include "device/protocol/channel.hpp"
#include "device/protocol/messages.hpp"
#include "tests/device/mutation.hpp"
#include "tests/device/test_job.hpp"

namespace warpdiff::detail::device {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Fault {
  std::string name;
  std::string reason;
  Seconds patience{60};
};

Bytes receive_through_pipe(const Bytes& sent) {
  std::array<int, 2> ends{};
  check_system(::pipe(ends.data()), "pipe");
  const FileDescriptor input(ends[0]);
  check_system(::write(FileDescriptor(ends[1]).get(), sent.data(), sent.size()), "write");
  return Channel(input.get(), -1).receive(MessageKind::answer, Seconds(60));
}

/// How many of 2000 mutations of the payload are refused. Anything else that is thrown escapes.
template <class Decode>
int count_refusals(const Bytes& payload, const Decode& decode) {
  std::mt19937 random(2);
  int refusals = 0;
  for (int round = 0; round < 2000; ++round) {
    try {
      decode(mutate(payload, random));
    } catch (const Malformed&) {
      ++refusals;
    }
  }
  return refusals;
}

TEST(Client, CallsAWorkerThatCannotGreetBroken) {
  for (const Fault& fault :
       {Fault{"exits", "hung up"}, Fault{"is_silent", "silent for 0.05 seconds", Seconds(0.05)},
        Fault{"prints_banner", "other than warpdiff's protocol"},
        Fault{"is_newer", "version 6 of the protocol, not 5"}}) {
    const GpuAvailability probe = LiveGpu({FAKE_WORKER, fault.name}, fault.patience).availability();
    EXPECT_TRUE(probe.broken) << fault.name;
    EXPECT_THAT(probe.absence, HasSubstr(fault.reason));
  }
  EXPECT_THAT(LiveGpu({"/no/such/worker"}).availability().absence,
              HasSubstr("`/no/such/worker` could not be started: No such file"));
}

TEST(Client, FailsALaunchWhoseWorkerMisbehaves) {
  TestJob test("kernel");
  // Larger than a socket's buffer, so that the client is still sending when the worker exits.
  test.add_buffer("in", 1 << 20);
  test.memory(0).write(0, Bytes(1 << 20, 1));
  for (const Fault& fault :
       {Fault{"exits_after_hello", "the GPU worker was lost"}, Fault{"dies_in_launch", "hung up"},
        Fault{"hangs_in_launch", "silent", Seconds(0.3)}, Fault{"works_for_ever", "still at work"},
        Fault{"damages_answer", "damaged"}, Fault{"answers_nonsense", "cut short"},
        Fault{"greets_twice", "out of turn"}}) {
    LiveGpu gpu({FAKE_WORKER, fault.name}, fault.patience);
    const GpuAnswer answer = gpu.run(test.job, {.timeout = 0.01});
    EXPECT_EQ(answer.state, GpuAnswer::State::failed) << fault.name;
    EXPECT_THAT(answer.reason, HasSubstr(fault.reason));
  }
}

TEST(Channel, RefusesEveryDamagedMessage) {
  const Bytes payload(40, 7);
  Bytes message = message_header(MessageKind::answer, payload);
  message.insert(message.end(), payload.begin(), payload.end());
  ASSERT_EQ(receive_through_pipe(message), payload);
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    EXPECT_THROW(receive_through_pipe(mutate(message, random)), LinkError);
  }
}

TEST(Messages, SurviveDamageThatTheChecksumMissed) {
  Memory before{Contents(24, poison_byte)};
  put(before[0], 0, 1);
  Memory after = before;
  put(after[0], 8, 2);
  const Request request{.code = {1, 2},
                        .arguments = {{3, 4}},
                        .placements = {{.name = "in", .address = 4096}},
                        .memory = before,
                        .restored_symbols = {"cursor"}};
  const InstrumentedResult instrumented{
      .stops = {{.anchor = Stop::Anchor::buffer, .offset = -4}},
      .shaking = {.runs = 2, .deviant_runs = 1, .difference = "[0]"},
      .write_comparisons = {{.sites = {{.count = 1}}}}};
  const GpuAnswer answer{.outcome = GpuOutcome{.results = {after},
                                               .guard_damage = {{0, -1, 4}},
                                               .instrumented = instrumented}};
  const auto decode_this_request = [&](ByteView bytes) {
    return decode_request(bytes, Baselines(request, answer));
  };
  const auto decode_this_answer = [&](ByteView bytes) { return decode_answer(bytes, before); };

  ASSERT_EQ(decode_this_request(encode_request(request, {})).memory, before);
  ASSERT_THAT(decode_this_answer(encode_answer(answer, before)).outcome.value().results,
              ElementsAre(after));
  EXPECT_GT(count_refusals(encode_hello({.gpu = GpuIdentity{}}), decode_hello), 0);
  EXPECT_GT(count_refusals(encode_request(request, {}), decode_this_request), 0);
  EXPECT_GT(count_refusals(encode_answer(answer, before), decode_this_answer), 0);
}

TEST(Messages, CarryOnlyTheMemoryThatTheLastLaunchDidNotHold) {
  constexpr std::size_t chunk = Contents::chunk_bytes;
  const auto filled = [](std::uint8_t value) {
    Contents contents(4 * chunk, poison_byte);
    contents.write(0, Bytes(contents.size(), value));
    return contents;
  };
  Request request{.placements = {{.address = 4096}}, .memory = {filled(1)}};
  const Baselines baselines(request, {.outcome = GpuOutcome{.results = {{filled(2)}}}});
  const auto chunks_sent = [&](const Contents& contents) {
    request.memory = {contents};
    const Bytes payload = encode_request(request, baselines);
    EXPECT_EQ(decode_request(payload, baselines).memory, request.memory);
    return payload.size() / chunk;
  };
  Contents edited = filled(2);
  put(edited, chunk, 7);
  EXPECT_EQ(chunks_sent(filled(1)), 0);
  EXPECT_EQ(chunks_sent(filled(2)), 0);
  EXPECT_EQ(chunks_sent(edited), 1);
  EXPECT_EQ(chunks_sent(filled(3)), 4);

  EXPECT_EQ(baselines.likely_result(request), Memory{filled(3)});
  request.memory = {filled(1)};
  EXPECT_EQ(baselines.likely_result(request), Memory{filled(2)});
}

TEST(WorkerCommand, IsSplitWithQuotesAndNoExpansion) {
  const auto worker_command = [](const char* setting) {
    ::setenv("WARPDIFF_WORKER", setting, /*replace=*/1);
    return default_worker_command();
  };
  const std::string usual = environment("WARPDIFF_WORKER");
  EXPECT_THAT(worker_command(" ssh  host\tworker "), ElementsAre("ssh", "host", "worker"));
  EXPECT_THAT(worker_command(R"('a b'c "d 'e\"" f\ g '' '\')"),
              ElementsAre("a bc", "d 'e\"", "f g", "", "\\"));
  EXPECT_THAT(worker_command("$HOME;* `x`"), ElementsAre("$HOME;*", "`x`"));
  EXPECT_THROW(worker_command("ssh 'host"), Error);
  ::setenv("WARPDIFF_WORKER", usual.c_str(), /*replace=*/1);
}

TEST(WorkerCommand, ComesFromTheEnvironmentOrLiesBesideTheLibrary) {
  ::setenv("WARPDIFF_WORKER", "srun worker", 1);
  EXPECT_THAT(default_worker_command(), ElementsAre("srun", "worker"));
  ::unsetenv("WARPDIFF_WORKER");
  EXPECT_THAT(default_worker_command(), ElementsAre(testing::EndsWith("/warpdiff-worker")));
}

}  // namespace
}  // namespace warpdiff::detail::device
