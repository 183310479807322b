// A worker behind a wrapper command, and several tests on one GPU. Where the mode does not call for
// a live GPU, the fake driver stands in.

#include <future>
#include <nlohmann/json.hpp>

#include "core/model/options.hpp"
#include "harness/report/escaping.hpp"
#include "tests/tools/command/support.hpp"

namespace warpdiff::detail::tools {
namespace {

using Json = nlohmann::json;

/// One run of tests/harness/context/launcher.cu, in a folder of its own.
class Launcher {
 public:
  /// Gives each launch's report.
  [[nodiscard]] std::vector<Json> run(const Arguments& launches, const std::string& worker) const {
    Arguments variables{"WARPDIFF_GPU=require", "WARPDIFF_WORKER=" + worker};
    if (const std::string mode = environment("WARPDIFF_GPU");
        mode != "require" && mode != "record") {
      variables.push_back("LD_LIBRARY_PATH=" + built(FAKE_DRIVER).parent_path().string() + ":" +
                          environment("LD_LIBRARY_PATH"));
    }
    EXPECT_THAT(execute(join({variables, {built(LAUNCHER)}, launches}), folder_.path()),
                ends_with(0, ""));
    std::vector<Json> reports;
    for (const std::string& launch : launches) {
      reports.push_back(Json::parse(read_text(folder_.path() / (launch + ".json"))));
    }
    return reports;
  }

  [[nodiscard]] std::filesystem::path cut_file() const { return folder_.path() / "cut"; }

  [[nodiscard]] std::string wrapped_worker() const {
    return harness::shell_word(built(RELAY).string()) + " cut " +
           harness::shell_word(built(COMMAND).replace_filename("warpdiff-worker").string());
  }

 private:
  ScratchFolder folder_;
};

/// The fault costs a worker, so the last launch needs a new link.
Arguments mixed_launches() {
  return {"store", "store_past_the_end", "store_at_null", "store_again"};
}

std::string summary_of(const std::vector<Json>& reports) {
  std::string summary;
  for (const Json& report : reports) {
    summary +=
        report.at("verdict").get<std::string>() + " " + report.at("gpu").get<std::string>() + "; ";
  }
  return summary;
}

TEST(RemoteWorker, GivesTheSameReportsAsALocalOne) {
  const Launcher launcher;
  const std::vector<Json> local = launcher.run(mixed_launches(), "");
  ASSERT_EQ(summary_of(local), "clean live; bug live; bug live; clean live; ") << Json(local);
  EXPECT_THAT(local[2].dump(), testing::HasSubstr("cudaErrorIllegalAddress"));
  EXPECT_EQ(Json(launcher.run(mixed_launches(), launcher.wrapped_worker())).dump(1),
            Json(local).dump(1));
}

TEST(RemoteWorker, ALinkCutInALaunchCostsOnlyThatLaunch) {
  const Launcher launcher;
  // Past the worker's word that it has begun, and short of its answer.
  write_text(launcher.cut_file(), "60");
  const std::vector<Json> reports =
      launcher.run({"store", "store_again"}, launcher.wrapped_worker());
  ASSERT_EQ(summary_of(reports), "inconclusive none; clean live; ") << Json(reports);
  EXPECT_THAT(reports[0].at("findings").at(0).at("message").get<std::string>(),
              testing::AllOf(testing::HasSubstr("worker was lost"), testing::HasSubstr("relay")));
}

TEST(SharedGpu, OneTestsFaultsReachNoOther) {
  std::vector<std::future<std::vector<Json>>> tests(4);
  for (auto& test : tests) {
    test = std::async(std::launch::async, [] { return Launcher().run(mixed_launches(), ""); });
  }
  for (auto& test : tests) {
    const std::vector<Json> reports = test.get();
    EXPECT_EQ(summary_of(reports), "clean live; bug live; bug live; clean live; ") << Json(reports);
  }
}

}  // namespace
}  // namespace warpdiff::detail::tools
