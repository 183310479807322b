// What takes a GPU or its recordings: exploration in each mode, and saving both sides' results.

#include <gmock/gmock.h>

#include <filesystem>
#include <vector>

#include <warpdiff/explore.hpp>
#include <warpdiff/npy.hpp>

#include "core/findings/report_data.hpp"
#include "core/os/files.hpp"

namespace explored {

using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Draw;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Verdict;
using warpdiff::detail::GpuSource;

/// From `first_wrong` on, the GPU's result differs from the emulator's.
__global__ void number(int* out, int n, [[maybe_unused]] int first_wrong) {
  for (int i = static_cast<int>(threadIdx.x); i < n; i += 32) {
#ifdef WARPDIFF_EMULATOR
    out[i] = i;
#else
    out[i] = i < first_wrong ? i : -1;
#endif
  }
}

class WithGpu : public testing::Test {
 protected:
  WithGpu() {
    options.seed = 0;
    options.explore.folder = folder.path() / "cases";
  }

  [[nodiscard]] warpdiff::Report explore(int first_wrong, int room = 100) const {
    const auto body = [&](Harness& h, Draw& draw) {
      const int n = draw.size("n", 0, 100);
      auto out = h.buffer<int>("out", std::min(n, room));
      EXPECT_TRUE(warpdiff::is_clean(h.run({1, 32}, number, out.data(), n, first_wrong)));
    };
    return warpdiff::explore(body, options);
  }

  warpdiff::detail::ScratchFolder folder;
  warpdiff::Options options;
};

TEST_F(WithGpu, ADifferenceIsShrunkWhereTheGpuIsLive) {
  const warpdiff::Report report = explore(20);
  const warpdiff::detail::ReportData& data = report.detail_data();
  EXPECT_TRUE(report.has(Kind::output_mismatch)) << report;
  // With no GPU, the second opinion from PTX shows the difference.
  if (data.gpu.source != GpuSource::recorded) {
    EXPECT_EQ(data.exploration->failing_case, "n=21") << report;
  } else {
    EXPECT_THAT(report.text(), HasSubstr("shrinking it takes a GPU"));
  }
}

TEST_F(WithGpu, APassSaysHowManyCasesHadNoRecording) {
  const warpdiff::Report report = explore(100);
  EXPECT_TRUE(warpdiff::is_clean(report));
  EXPECT_EQ(report.has(Kind::not_checked), report.detail_data().gpu.source == GpuSource::recorded)
      << report;
}

TEST_F(WithGpu, ReplayWithoutRecordingsIsNotCleanButStillFindsBugs) {
  options.gpu = warpdiff::GpuMode::replay;
  options.recordings = folder.path() / "none";
  const warpdiff::Report unrecorded = explore(100);
  EXPECT_EQ(unrecorded.verdict(), Verdict::inconclusive);
  EXPECT_TRUE(unrecorded.has(Kind::unusable_recording)) << unrecorded;
  const warpdiff::Report overrun = explore(100, 98);
  EXPECT_TRUE(overrun.has(Kind::out_of_bounds)) << overrun;
  EXPECT_EQ(overrun.detail_data().exploration->failing_case, "n=99");
  EXPECT_TRUE(explore(100).has(Kind::unusable_recording));
}

TEST_F(WithGpu, OnlyTheSmallestCaseIsSaved) {
  options.gpu = warpdiff::GpuMode::off;
  options.save_dir = folder.path() / "saved";
  EXPECT_EQ(explore(100, 40).verdict(), Verdict::bug);
  const std::filesystem::directory_iterator launches(options.save_dir);
  EXPECT_EQ(std::distance(launches, {}), 1);
}

TEST_F(WithGpu, AFailureSavesBothSides) {
  options.save_dir = folder.path() / "saved";
  Harness h(options);
  auto out = h.buffer("../out", std::vector<int>(4, 7)).reshape({2, 2});
  auto namesake = h.buffer("../out", std::vector<float>{0.5F});
  const warpdiff::Report report = h.run({1, 32}, number, out.data(), 4, 3);
  if (report.detail_data().gpu.source == GpuSource::none) {
    // The run from PTX shows the difference too, but there is no GPU's side to save.
    EXPECT_TRUE(report.has(warpdiff::Kind::output_mismatch));
    EXPECT_TRUE(std::filesystem::exists(options.save_dir));
    return;
  }
  const std::string saved = std::filesystem::directory_iterator(options.save_dir)->path();
  EXPECT_THAT(report.text(), HasSubstr(saved));
  const auto load = [&](const char* side) {
    return warpdiff::load_npy<int>(h, side, saved + "/_._out." + side + ".npy");
  };
  EXPECT_THAT(load("input").shape(), ElementsAre(2, 2));
  EXPECT_THAT(load("input").to_vector(), ElementsAre(7, 7, 7, 7));
  EXPECT_THAT(load("emulator").to_vector(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(load("gpu").to_vector(), ElementsAre(0, 1, 2, -1));
  EXPECT_THAT(warpdiff::load_npy<float>(h, "", saved + "/_._out-2.input.npy").to_vector(),
              ElementsAre(0.5F));
}

}  // namespace explored
