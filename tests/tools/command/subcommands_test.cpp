#include <chrono>
#include <set>

#include "device/recording/recorded_gpu.hpp"
#include "tests/device/test_job.hpp"
#include "tests/tools/command/command.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

TEST_F(Command, ExplainsItself) {
  EXPECT_THAT(warpdiff({"--help"}), ends_with(0, "run", "doctor", "report", "recordings"));
  EXPECT_THAT(warpdiff({"run", "--help"}), ends_with(0, "--max-launches", "Exit status"));
  EXPECT_THAT(warpdiff({"--version"}), ends_with(0, "warpdiff " WARPDIFF_VERSION));
  EXPECT_THAT(warpdiff({}), ends_with(2, "--help"));
  EXPECT_THAT(warpdiff({"app.cu"}), ends_with(2, "app.cu", "--help"));
  EXPECT_THAT(warpdiff({"doctor", "--", "more"}), ends_with(2, "more"));
  EXPECT_THAT(warpdiff({"report", "absent"}), ends_with(2, "absent"));
}

TEST_F(Command, NamesMistakesInItsEnvironmentBeforeItRunsAnything) {
  write("rules", "data-rase memory=x");
  for (const Arguments& words : {Arguments{"run", "a.cu"}, Arguments{"exec", "--", "true"}}) {
    EXPECT_THAT(warpdiff(words, {"WARPDIFF_SUPPRESSIONS=absent"}),
                ends_with(2, "suppressions file", "absent"));
    EXPECT_THAT(warpdiff(words, {"WARPDIFF_SUPPRESSIONS=rules"}),
                ends_with(2, "rules:1: \"data-rase\""));
    EXPECT_THAT(warpdiff(words, {"WARPDIFF_SUPRESSION=rules"}).output,
                testing::ContainsRegex("WARPDIFF_SUPRESSION is set.* is WARPDIFF_SUPPRESSIONS"));
  }
}

TEST_F(Command, DoctorTellsWhatIsAbsentFromWhatIsBroken) {
  const auto doctor = [this](const std::string& driver, const std::string& variable) {
    return warpdiff({"doctor"}, {"LD_LIBRARY_PATH=" + built(FAKE_DRIVER).parent_path().string(),
                                 "FAKE_DRIVER=" + driver, variable});
  };
  EXPECT_THAT(doctor("", "WARPDIFF_GPU=require"), ends_with(0, "Fake GPU (sm_90)", "nvcc"));
  EXPECT_THAT(doctor("stub", "WARPDIFF_GPU=auto"), ends_with(0, "no NVIDIA driver"));
  EXPECT_THAT(doctor("stub", "WARPDIFF_GPU=require"), ends_with(1, "BROKEN  GPU"));
  EXPECT_THAT(doctor("no_context", "WARPDIFF_GPU=auto"), ends_with(1, "cuDevicePrimaryCtxRetain"));
  EXPECT_THAT(doctor("", "WARPDIFF_WORKER=false"), ends_with(1, "`false` could not be started"));
  EXPECT_THAT(doctor("", "WARPDIFF_SEED=x"), ends_with(1, "WARPDIFF_SEED is \"x\""));
  EXPECT_THAT(doctor("", "NVCC_APPEND_FLAGS=-ccbin /nowhere/g++"),
              ends_with(1, "there is no /nowhere/g++"));
}

class RecordingsFolder : public Command {
 protected:
  /// Gives the new file.
  fs::path record(const device::TestJob& test) {
    device::RecordedGpu(recordings).store(test.job, {.status = Status::aborted});
    for (const fs::directory_entry& file : fs::directory_iterator(recordings)) {
      if (recorded_.insert(file).second) {
        return file;
      }
    }
    return {};
  }

  /// `warpdiff recordings WORDS`.
  [[nodiscard]] Ended on_folder(const Arguments& words) const {
    return warpdiff(join({{"recordings"}, words}), {"WARPDIFF_RECORDINGS="});
  }

  fs::path recordings = folder / "recordings";

 private:
  std::set<fs::path> recorded_;
};

TEST_F(RecordingsFolder, IsListedVerifiedAndRidOfDamage) {
  EXPECT_THAT(on_folder({"list"}), ends_with(2, "cannot read the folder recordings"));
  const fs::path sound = record(device::TestJob("sound"));
  const fs::path cut = record(device::TestJob("cut"));
  EXPECT_THAT(on_folder({"list"}), ends_with(0, "sound on ", "nvcc 13.0.88", "2 recordings"));
  EXPECT_THAT(on_folder({"verify", recordings}), ends_with(0, "2 of 2"));

  fs::resize_file(cut, 100);
  fs::copy_file(sound, recordings / "renamed.wdrec");
  write("recordings/notes.txt", "mine");
  write("recordings/.writing-now", "");
  write("recordings/.writing-once", "");
  fs::last_write_time(recordings / ".writing-once",
                      fs::last_write_time(sound) - std::chrono::hours(1));
  EXPECT_THAT(on_folder({"verify"}),
              ends_with(1, cut.filename().string() + "  damaged: its checksum",
                        "renamed.wdrec  renamed", "called " + sound.filename().string(), "1 of 3"));
  EXPECT_THAT(on_folder({"prune", "--dry-run"}), ends_with(0, "would remove 2 files"));
  EXPECT_THAT(on_folder({"prune"}), ends_with(0, "removed 2 files"));
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(recordings), {}),
              testing::UnorderedElementsAre(sound, recordings / "renamed.wdrec",
                                            recordings / "notes.txt", recordings / ".writing-now"));
}

TEST_F(RecordingsFolder, LosesWhatItsTestsDoNotUseOnlyIfTheyPass) {
  const Arguments tests{"env", "WARPDIFF_RECORDINGS=recordings", built(LAUNCHER), "store"};
  const Arguments fake_gpu{"LD_LIBRARY_PATH=" + built(FAKE_DRIVER).parent_path().string(),
                           "WARPDIFF_GPU=record"};
  ASSERT_THAT(execute(join({fake_gpu, tests}), folder), ends_with(0, ""));
  const fs::path used = fs::directory_iterator(recordings)->path();
  device::TestJob obsolete("obsolete");
  device::RecordedGpu(recordings).store(obsolete.job, {.status = Status::aborted});

  EXPECT_THAT(on_folder({"prune", "--", "false"}), ends_with(2, "nothing was removed"));
  EXPECT_THAT(on_folder({"prune", "--", "true"}), ends_with(2, "replayed nothing"));
  const Arguments prune = join({{"recordings", "prune", "recordings", "--"}, tests});
  for (const std::string variable :
       {"GTEST_FILTER", "GTEST_TOTAL_SHARDS", "WARPDIFF_CASE", "WARPDIFF_KERNELS"}) {
    EXPECT_THAT(warpdiff(prune, {variable + "=2"}), ends_with(2, variable + " is set"));
  }
  EXPECT_THAT(warpdiff(prune), ends_with(0, "obsolete-", "removed 1 file"));
  EXPECT_TRUE(fs::exists(used));
}

}  // namespace
}  // namespace warpdiff::detail::tools
