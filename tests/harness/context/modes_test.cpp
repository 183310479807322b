// Tests each WARPDIFF_GPU mode on each kind of machine, using the fake driver. A process looks for
// its GPU only once, so every run is a separate process.

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "core/os/process.hpp"

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

enum class Machine { with_gpu, without_gpu, without_jit, with_bad_jit };

const char* fake_driver_mode(Machine machine) {
  if (machine == Machine::with_gpu) {
    return "FAKE_DRIVER=";
  }
  if (machine == Machine::with_bad_jit) {
    return "FAKE_DRIVER=bad_jit";
  }
  return machine == Machine::without_gpu ? "FAKE_DRIVER=no_device" : "FAKE_DRIVER=no_jit";
}

class Modes : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "warpdiff-modes-XXXXXX";
    ASSERT_NE(::mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }

  void TearDown() override { fs::remove_all(folder); }

  /// Returns what the launcher printed.
  std::string start(Machine machine, const std::string& mode, const Arguments& launches) const {
    const char* libraries = std::getenv("LD_LIBRARY_PATH");
    const Arguments environment{std::string("LD_LIBRARY_PATH=" FAKE_DRIVER_FOLDER ":") +
                                    (libraries != nullptr ? libraries : ""),
                                fake_driver_mode(machine), "WARPDIFF_GPU=" + mode,
                                "WARPDIFF_RECORDINGS=recordings"};
    return run_tool(join({{"env", "-i"}, environment, {launcher}, launches}), folder);
  }

  /// The verdict, the GPU's source, then each finding's kind: "inconclusive none gpu_unavailable".
  std::string summary_of(const std::string& launch) {
    report = nlohmann::json::parse(std::ifstream(folder / (launch + ".json")));
    std::string summary =
        report.at("verdict").get<std::string>() + " " + report.at("gpu").get<std::string>();
    for (const nlohmann::json& finding : report.at("findings")) {
      summary += " " + finding.at("kind").get<std::string>();
    }
    return summary;
  }

  std::string run(Machine machine, const std::string& mode, const std::string& launch = "store") {
    start(machine, mode, {launch});
    return summary_of(launch);
  }

  [[nodiscard]] std::string message() const { return report.at("findings").at(0).at("message"); }

  /// Returns the recording's path.
  fs::path record() {
    EXPECT_EQ(run(Machine::with_gpu, "record"), "clean live");
    return fs::directory_iterator(folder / "recordings")->path();
  }

  /// An unusable recording makes the verdict inconclusive only in a mode that would have used it.
  void expect_unusable_recording(const std::string& cause) {
    for (const char* mode : {"auto", "replay"}) {
      EXPECT_EQ(run(Machine::without_gpu, mode), "inconclusive none unusable_recording");
      EXPECT_THAT(message(), HasSubstr(cause));
    }
    EXPECT_EQ(run(Machine::without_gpu, "off"), "clean none");
    EXPECT_EQ(run(Machine::with_gpu, "auto"), "clean live");
  }

  std::string launcher = LAUNCHER;
  fs::path folder;
  nlohmann::json report;
};

TEST_F(Modes, WithNeitherAGpuNorARecording) {
  EXPECT_EQ(run(Machine::without_gpu, "off"), "clean none");
  EXPECT_EQ(run(Machine::without_gpu, "auto"), "clean none");
  EXPECT_EQ(run(Machine::without_gpu, "require"), "inconclusive none gpu_unavailable");
  EXPECT_EQ(run(Machine::without_gpu, "record"), "inconclusive none gpu_unavailable");
  EXPECT_EQ(run(Machine::without_gpu, "replay"), "inconclusive none unusable_recording");
}

TEST_F(Modes, WithAGpu) {
  EXPECT_EQ(run(Machine::with_gpu, "off"), "clean none");
  EXPECT_EQ(run(Machine::with_gpu, "auto"), "clean live");
  EXPECT_EQ(run(Machine::with_gpu, "require"), "clean live");
  EXPECT_EQ(report.at("target"), "Fake GPU");
  EXPECT_EQ(run(Machine::with_gpu, "replay"), "inconclusive none unusable_recording");
  EXPECT_FALSE(fs::exists(folder / "recordings"));
}

TEST_F(Modes, WithARecording) {
  record();
  EXPECT_EQ(run(Machine::without_gpu, "off"), "clean none");
  EXPECT_EQ(run(Machine::without_gpu, "auto"), "clean recorded");
  EXPECT_EQ(report.at("target"), "Fake GPU");
  EXPECT_EQ(run(Machine::without_gpu, "require"), "inconclusive none gpu_unavailable");
  EXPECT_EQ(run(Machine::with_gpu, "auto"), "clean live");
  EXPECT_EQ(run(Machine::with_gpu, "replay"), "clean recorded");
}

TEST_F(Modes, AStaleRecordingNeverPasses) {
  const fs::path recording = record();
  std::string other_code = recording.stem();
  other_code.back() = other_code.back() == '0' ? '1' : '0';
  fs::rename(recording, fs::path(recording).replace_filename(other_code + ".wdrec"));
  expect_unusable_recording("is stale");
}

TEST_F(Modes, ADamagedRecordingNeverPasses) {
  const fs::path recording = record();
  fs::resize_file(recording, fs::file_size(recording) - 1);
  expect_unusable_recording("cannot be used");
}

TEST_F(Modes, ABugOutranksAMissingGpu) {
  EXPECT_EQ(run(Machine::without_gpu, "require", "store_past_the_end"),
            "bug none out_of_bounds gpu_unavailable");
}

TEST_F(Modes, ResultsThatVaryAreReportedLiveAndFromARecording) {
  EXPECT_EQ(run(Machine::with_gpu, "record", "alternate"), "bug live output_mismatch");
  EXPECT_THAT(report.dump(), HasSubstr("gpu_nondeterminism"));
  EXPECT_EQ(run(Machine::without_gpu, "auto", "alternate"), "bug recorded output_mismatch");
  EXPECT_THAT(report.dump(), HasSubstr("gpu_nondeterminism"));
}

TEST_F(Modes, AProcessSaysOnceThatItComparedNoGpu) {
  EXPECT_THAT(start(Machine::without_gpu, "auto", {"store", "alternate"}),
              testing::MatchesRegex("warpdiff: no GPU was compared: [^\n]*\n"));
  EXPECT_EQ(start(Machine::with_gpu, "auto", {"store"}), "");
}

TEST_F(Modes, AMisspeltOneIsRefused) {
  EXPECT_THAT(start(Machine::with_gpu, "requier", {"store"}),
              AllOf(HasSubstr("WARPDIFF_GPU"), HasSubstr("requier")));
}

TEST_F(Modes, ARecordingThatCannotBeStoredIsInconclusive) {
  // A file where the folder should be blocks the write even for root, which permissions do not.
  std::ofstream(folder / "recordings") << "in the way";
  EXPECT_EQ(run(Machine::with_gpu, "record"), "inconclusive live unusable_recording");
  EXPECT_THAT(message(), HasSubstr("cannot store the recording"));
}

TEST_F(Modes, AGpuThatTheTestWasNotBuiltForIsInconclusive) {
  if (CUDART_VERSION < 12080) {
    GTEST_SKIP() << "this toolkit knows no GPU that is newer than the fake one";
  }
  launcher = LAUNCHER_FOR_NEWER_GPU;
  EXPECT_EQ(run(Machine::with_gpu, "auto"), "inconclusive none gpu_unavailable");
  EXPECT_THAT(message(), AllOf(HasSubstr("is sm_90"), HasSubstr("built for sm_")));
}

TEST_F(Modes, ABufferTooLargeForTheGpuCostsOnlyItsLaunch) {
  start(Machine::with_gpu, "auto", {"store_in_2_gib", "store"});
  EXPECT_EQ(summary_of("store_in_2_gib"), "inconclusive none gpu_unavailable");
  EXPECT_THAT(message(), HasSubstr("`out` is too large for the GPU"));
  EXPECT_EQ(summary_of("store"), "clean live");
}

TEST_F(Modes, InstrumentationThatCannotRunIsANoteLiveAndFromARecording) {
  EXPECT_EQ(run(Machine::without_jit, "record"), "clean live unsupported");
  EXPECT_THAT(message(), HasSubstr("the instrumented kernel could not run"));
  EXPECT_EQ(run(Machine::without_gpu, "replay"), "clean recorded unsupported");
}

TEST_F(Modes, InstrumentationThatChangesTheResultIsANoteLiveAndFromARecording) {
  EXPECT_EQ(run(Machine::with_bad_jit, "record"), "clean live unsupported");
  EXPECT_THAT(message(), HasSubstr("the instrumented kernel left other values in `out`"));
  EXPECT_EQ(run(Machine::without_gpu, "replay"), "clean recorded unsupported");
}

TEST_F(Modes, AKilledWorkerCostsOnlyItsLaunch) {
  start(Machine::with_gpu, "auto", {"kill_worker", "store"});
  EXPECT_EQ(summary_of("kill_worker"), "inconclusive none gpu_unavailable");
  EXPECT_THAT(message(), HasSubstr("worker was lost"));
  EXPECT_EQ(summary_of("store"), "clean live");
}

}  // namespace
}  // namespace warpdiff::detail::harness
