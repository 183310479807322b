#include "harness/report/journal.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include <warpdiff/detail/current_test.hpp>

#include "core/os/files.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// No file takes another byte while one lives.
class FullDisk {
 public:
  FullDisk() {
    ::getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit none{0, usual_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &none);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    ::setrlimit(RLIMIT_FSIZE, &usual_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  rlimit usual_{};
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

class ReportFolder : public testing::Test {
 protected:
  ReportFolder() { use(scratch.path()); }
  ~ReportFolder() override {
    ::unsetenv("WARPDIFF_REPORT_DIR");
    end_test(/*failed=*/false);
  }

  static void use(const std::filesystem::path& folder) {
    ::setenv("WARPDIFF_REPORT_DIR", folder.c_str(), /*replace=*/1);
  }

  [[nodiscard]] std::string summary(const std::string& folder = "") const {
    return render_summary(read_test_run(scratch.path() / folder), Colour::off);
  }

  ScratchFolder scratch;
  Report clean{ReportData{}};
  Report buggy{ReportData{.findings = {{.kind = Kind::data_race, .severity = Severity::error}}}};
};

TEST_F(ReportFolder, WritesNothingThatIsDiverted) {
  std::vector<Report> trials;
  begin_test("Suite.Name", "a.cu", 1);
  {
    const ReportDiversion diversion(trials);
    publish(buggy);
  }
  publish(clean);
  EXPECT_THAT(summary(), HasSubstr("verdict: inconclusive"));
  end_test(/*failed=*/false);
  EXPECT_EQ(trials.size(), 1);
  EXPECT_THAT(summary(), HasSubstr("1 test: 1 clean"));
}

TEST_F(ReportFolder, TellsOfATestThatIsKilledBeforeItsFirstReport) {
  const auto run_tests = [this] {
    begin_test("Suite.Clean", "a.cu", 1);
    publish(clean);
    end_test(/*failed=*/false);
    begin_test("Suite.LaunchesNothing", "a.cu", 2);
    end_test(/*failed=*/false);
    begin_test("Suite.Killed", "a.cu", 3);
    static_cast<void>(std::raise(SIGKILL));
  };
  EXPECT_EXIT(run_tests(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(summary(), AllOf(HasSubstr("Suite.Killed: inconclusive"), HasSubstr("did not end"),
                               HasSubstr("2 tests: 1 inconclusive, 1 clean")));
  EXPECT_THAT(render_text(read_test_run(scratch.path()).records.at(0)),
              testing::ContainsRegex("report_test'? --gtest_filter=Suite.Killed"));
}

TEST_F(ReportFolder, FollowsAFolderThatIsChosenDuringATest) {
  begin_test("Suite.Name", "a.cu", 1);
  use(scratch.path() / "later");
  publish(buggy);
  end_test(/*failed=*/true);
  EXPECT_THAT(summary("later"), HasSubstr("Suite.Name: bug"));
  EXPECT_THAT(summary(), HasSubstr("1 test: 1 with a bug"));
}

TEST_F(ReportFolder, LetsNoRunPassThatLostAReportToAFullDisk) {
  publish(clean);
  {
    const FullDisk full;
    publish(buggy);
  }
  EXPECT_THAT(summary(), AllOf(HasSubstr("could-not-be-written.json: it is empty"),
                               HasSubstr("verdict: inconclusive (1 test: 1 clean")));
  end_test(/*failed=*/false);
  EXPECT_THAT(summary(), HasSubstr("verdict: bug (1 test: 1 with a bug; 1 compared no GPU)"));
}

}  // namespace
}  // namespace warpdiff::detail::harness
