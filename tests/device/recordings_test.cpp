#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include <warpdiff/error.hpp>

#include "core/os/files.hpp"
#include "device/encoding.hpp"
#include "device/recording/format.hpp"
#include "device/recording/key.hpp"
#include "device/recording/recorded_gpu.hpp"
#include "tests/device/mutation.hpp"
#include "tests/device/sample_launch.hpp"

namespace warpdiff::detail::device {
namespace {

namespace fs = std::filesystem;
using State = GpuAnswer::State;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

void expect_replay(const fs::path& folder, const Sample& sample) {
  const GpuAnswer answer = RecordedGpu(folder).run(sample.job, {});
  ASSERT_EQ(answer.state, State::answered) << answer.reason;
  const GpuOutcome& outcome = answer.outcome.value();
  EXPECT_EQ(outcome.results, sample.outcome().results);
  EXPECT_EQ(outcome.gpu.target.name, "Test GPU");
  EXPECT_EQ(outcome.gpu.target.architecture, 86);
  EXPECT_EQ(outcome.gpu.driver, "580.1");
  EXPECT_EQ(outcome.status, Status::illegal_address);
  EXPECT_EQ(outcome.error_code, 700);
  EXPECT_EQ(outcome.error_name, "cudaErrorIllegalAddress");
  EXPECT_EQ(outcome.completed_runs, 2);
  EXPECT_THAT(outcome.guard_damage, ElementsAre(testing::FieldsAre(1, -4, 8)));
}

/// Makes the checksum at a recording's end right again.
Bytes reseal(const Bytes& file) {
  Writer writer;
  writer.raw(ByteView(file).first(file.size() - number_bytes));
  writer(checksum(writer.view()));
  return writer.take();
}

class Recordings : public testing::Test {
 protected:
  Recordings() { gpu.store(sample.job, sample.outcome()); }

  [[nodiscard]] std::vector<fs::path> files() const {
    return {fs::directory_iterator(folder), fs::directory_iterator()};
  }
  [[nodiscard]] Bytes stored() const { return read_plain_file(files().at(0), 1 << 20); }
  GpuAnswer replay() { return gpu.run(sample.job, {}); }
  GpuAnswer replay_from(const Bytes& file) {
    replace_file(files().at(0), file);
    return replay();
  }

  ScratchFolder scratch;
  fs::path folder = scratch.path() / "my recordings";
  RecordedGpu gpu{folder};
  Sample sample{1};
};

TEST_F(Recordings, ReplayWhereverTheBuffersLie) {
  EXPECT_THAT(files().at(0).filename().string(),
              testing::MatchesRegex(R"(ns_Link_int-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+\.wdrec)"));
  expect_replay(folder, sample);
  expect_replay(folder, Sample(20));
}

TEST_F(Recordings, RelocatePointersThatLieAcrossChunks) {
  const Layout packed{"Packed", 9, {{}, {.scalar = Scalar::pointer, .offset = 1, .size = 8}}};
  const auto make = [&](TestJob& test) {
    constexpr std::size_t count = 20000;
    const Address address = test.add_buffer("list", 9 * count, packed);
    Bytes before(9 * count);
    Bytes after(9 * count);
    for (std::size_t index = 0; index < count; ++index) {
      std::ranges::copy(view_of(address + index), &before[9 * index + 1]);
      std::ranges::copy(view_of(address + count - index), &after[9 * index + 1]);
    }
    test.memory(0).write(0, before);
    Memory result = initial_memory(test.job);
    result[0].write(0, after);
    return GpuOutcome{.completed_runs = 1, .results = {result}};
  };
  TestJob recorded("kernel", 0);
  TestJob replayed("kernel", 200);
  gpu.store(recorded.job, make(recorded));
  const GpuOutcome expected = make(replayed);
  EXPECT_TRUE(gpu.run(replayed.job, {}).outcome.value().results == expected.results);
}

TEST_F(Recordings, AreTheSameBytesForTheSameOutcome) {
  const Bytes first = stored();
  const Sample again(20);
  GpuOutcome outcome = again.outcome();
  put(outcome.results[0][0], 64 + offsetof(Node, padding), std::uint16_t{77});
  gpu.store(again.job, outcome);
  EXPECT_EQ(files().size(), 1);
  EXPECT_EQ(stored(), first);
}

TEST_F(Recordings, HoldOnlyWhatChanged) {
  fs::remove_all(folder);
  TestJob test("kernel");
  test.add_buffer("huge", std::size_t{10} << 30);
  Bytes input(100000);
  std::ranges::generate(input, std::mt19937(1));
  test.memory(0).write(0, input);
  Memory result = initial_memory(test.job);
  put(result[0], 500, 1);
  put(result[0], std::size_t{9} << 30, 2);
  gpu.store(test.job, {.completed_runs = 1, .results = {result}});
  EXPECT_LT(stored().size(), 1000);
  EXPECT_TRUE(gpu.run(test.job, {}).outcome.value().results.at(0) == result);
}

TEST_F(Recordings, OfOtherCodeAreStaleAndSurviveANewOne) {
  sample.kernel.code_hash = "edited";
  EXPECT_EQ(replay().state, State::stale);
  EXPECT_THAT(replay().reason, HasSubstr(files().at(0).string()));
  gpu.store(sample.job, sample.outcome());
  expect_replay(folder, sample);
  expect_replay(folder, Sample(1));
}

TEST_F(Recordings, OfAnotherToolchainOrLaunchAreAbsent) {
  sample.kernel.code_hash = "what another nvcc makes";
  sample.image.nvcc_version = "12.4.1";
  EXPECT_EQ(replay().state, State::absent);
  EXPECT_THAT(replay().reason, HasSubstr("another nvcc or architecture"));

  Sample other(1);
  other.build.architecture = 80;
  EXPECT_THAT(gpu.run(other.job, {}).reason, HasSubstr("another nvcc or architecture"));
  other.job.shape.grid = 3;
  EXPECT_THAT(gpu.run(other.job, {}).reason, HasSubstr("no recording"));
  EXPECT_EQ(RecordedGpu(folder / "missing").run(other.job, {}).state, State::absent);
}

TEST_F(Recordings, ThatWereCutOrChangedAreDamaged) {
  const Bytes sound = stored();
  std::mt19937 random(3);
  for (int round = 0; round < 100; ++round) {
    const GpuAnswer answer = replay_from(mutate(sound, random));
    EXPECT_EQ(answer.state, State::damaged);
    EXPECT_FALSE(answer.outcome);
  }
  EXPECT_EQ(replay_from({}).state, State::damaged);

  const fs::path path = files().at(0);
  fs::remove(path);
  fs::create_directory(path);
  EXPECT_THAT(replay().reason, AllOf(HasSubstr(path.string()), HasSubstr("not a plain file")));
}

TEST_F(Recordings, UnderAnotherLaunchsNameAreDamaged) {
  sample.job.shape.grid = 3;
  fs::rename(files().at(0), folder / name_of(sample.kernel.display_name, key_of(sample.job)).whole);
  EXPECT_EQ(replay().state, State::damaged);
}

TEST_F(Recordings, OfANewerFormatSaySo) {
  Bytes file = stored();
  file[number_bytes] = 2;
  const GpuAnswer answer = replay_from(reseal(file));
  EXPECT_EQ(answer.state, State::damaged);
  EXPECT_THAT(answer.reason, HasSubstr("format 2, which needs a newer warpdiff"));
}

TEST_F(Recordings, SurviveDamageThatTheChecksumMissed) {
  Writer body;
  write_relocatable(body, sample.outcome(), sample.job);
  const Bytes sound = body.take();
  std::mt19937 random(4);
  int refusals = 0;
  for (int round = 0; round < 2000; ++round) {
    const Bytes damaged = mutate(sound, random);
    Reader reader(damaged);
    try {
      for (const Memory& result : read_relocatable(reader, sample.job).results) {
        ASSERT_EQ(result.size(), sample.job.regions.size());
      }
    } catch (const Malformed&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

TEST_F(Recordings, SurviveDamageAroundTheBodyThatTheChecksumMissed) {
  const Bytes sound = stored();
  const RecordingKey key = key_of(sample.job);
  std::mt19937 random(8);
  int refusals = 0;
  for (int round = 0; round < 2000; ++round) {
    Bytes damaged = mutate(sound, random);
    damaged.resize(std::max(damaged.size(), number_bytes));
    try {
      decode_recording(reseal(damaged), sample.job, key);
    } catch (const Malformed&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

TEST_F(Recordings, NameAFolderThatCannotBeWritten) {
  const fs::path under_a_file = files().at(0) / "folder";
  EXPECT_THAT([&] { RecordedGpu(under_a_file).store(sample.job, sample.outcome()); },
              testing::ThrowsMessage<Error>(
                  AllOf(HasSubstr(under_a_file.string()), HasSubstr("Not a directory"))));
}

TEST_F(Recordings, OutlastAWriteThatFailsHalfWay) {
  const auto store_on_full_disk = [&] {
    const rlimit limit{100, 100};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    try {
      gpu.store(sample.job, {.status = Status::aborted});
    } catch (const Error&) {
      ::_exit(0);
    }
  };
  EXPECT_EXIT(store_on_full_disk(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(files().size(), 1);
  expect_replay(folder, sample);
}

TEST_F(Recordings, StayWholeWhileTestsRecordAtOnceAndAreKilled) {
  std::mt19937 random(7);
  for (int round = 0; round < 20; ++round) {
    std::array<pid_t, 2> tests{};
    for (pid_t& test : tests) {
      test = check_system(::fork(), "fork");
      while (test == 0) {
        gpu.store(sample.job, sample.outcome());
      }
    }
    for (const pid_t test : tests) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 5000));
      ::kill(test, SIGKILL);
      ::waitpid(test, nullptr, 0);
      expect_replay(folder, sample);
    }
  }
}

// The file holds Sample's outcome, and is never written again: users' recordings are like it.
TEST(RecordingFormat, OneStaysReadable) {
  expect_replay(FORMAT_1_FOLDER, Sample(7));
}

// Every member has a value of its own, so reordering a struct's members changes the checksum.
TEST(RecordingFormat, OneKeepsItsBytesForTheInstrumentedResult) {
  int number = 100;
  const auto next = [&] { return static_cast<std::uint64_t>(++number); };
  const auto thread = [&] { return GpuThread{.block = next(), .thread = next()}; };
  const auto byte = [&] { return WatchedByte{.region = next(), .offset = next()}; };
  const auto write = [&] {
    return ScalarWrite{.thread = thread(),
                       .site = next(),
                       .memory = {.is_shared = true, .index = next()},
                       .offset = next(),
                       .lane_bytes = next()};
  };
  const WriteConflict conflict{.elements = next(), .first = write(), .second = write()};
  const WriteComparison writes{
      .byte = byte(),
      .sites = {{.site = next(), .count = next(), .lowest = thread(), .highest = thread()}},
      .covered_elements = next(),
      .only_on_gpu = OneSidedWrites{.elements = next(), .first = write()},
      .conflict = conflict,
      .divergence = DivergentWrite{.write = write(),
                                   .is_atomic = true,
                                   .emulated_ordinal = next(),
                                   .gpu_value = "1",
                                   .emulated_value = "2"}};
  const Stop stop{.site = next(),
                  .threads = next(),
                  .lowest = thread(),
                  .anchor = Stop::Anchor::buffer,
                  .index = next(),
                  .offset = -4,
                  .misaligned = true};
  const GpuOutcome outcome{
      .status = Status::timed_out,
      .instrumented = {
          .failure = "failure",
          .stops = {stop},
          .shaking = {.runs = 6, .deviant_runs = 5, .region = 1, .difference = "difference"},
          .write_comparisons = {writes},
          .conflicts = {conflict},
          .sums = {{.scalar = byte(), .terms = next(), .sum = 0.5, .tolerance = 0.25}},
          .changed_regions = {1}}};
  const Memory before(2);
  Writer writer;
  write_outcome(writer, outcome, before);
  EXPECT_EQ(checksum(writer.view()), 0xc71e32e812a80ee7U);

  Reader reader(writer.view());
  Writer again;
  write_outcome(again, read_outcome(reader, before), before);
  EXPECT_EQ(again.take(), writer.take());
}

}  // namespace
}  // namespace warpdiff::detail::device
