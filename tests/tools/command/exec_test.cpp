// Programs that were written and built with no thought of warpdiff.

#include "tests/tools/command/command.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Exec = Command;

TEST_F(Exec, MergesTheProcessesOfACommand) {
  const std::string script = R"("$0"; "$0" 1000; "$0" 500; true)";
  const Ended ended = warpdiff({"exec", "--", "sh", "-c", script, built(ALREADY_BUILT)},
                               {"WARPDIFF_REPORT_DIR=reports"});
  EXPECT_THAT(ended, ends_with(1, "the last value is 2046", "already_built.cu:", "(1 error",
                               "3 launches", "replay: WARPDIFF_SEED=0 "));
  EXPECT_THAT(ended.output, ContainsRegex("in the process `.* 1000`\n  also in `.* 500`"));
  EXPECT_THAT(warpdiff({"report", "reports", "--check"}), ends_with(1, "error[out-of-bounds]"));
}

TEST_F(Exec, NamesEachTestThatHasABug) {
  const Ended ended = warpdiff({"exec", "--", built(UNEDITED_BY_NVCC)});
  EXPECT_THAT(ended, ends_with(1, "[  PASSED  ] 4 tests", "(2 errors"));
  EXPECT_THAT(ended.output, ContainsRegex("out-of-bounds.*in the test Unedited.Overruns"
                                          ".*data-race.*in the test Unedited.Races"));
}

TEST_F(Exec, ChecksALibraryThatAForkedPythonLoads) {
  write("load.py", R"(
import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1])
if os.fork() == 0:
    library.main(2, (ctypes.c_char_p * 2)(b"", sys.argv[2].encode()))
else:
    os.wait()
)");
  const Arguments words{"exec", "--", "python3", "load.py", built(ALREADY_BUILT_LIBRARY)};
  EXPECT_THAT(warpdiff(join({words, {"256"}})), ends_with(0, "the last value is 510"));
  EXPECT_THAT(warpdiff(join({words, {"255"}})), ends_with(1, "error[out-of-bounds]", "load.py"));
}

TEST_F(Exec, IsNeverCleanWithAStaticRuntimeAnywhere) {
  EXPECT_THAT(warpdiff({"exec", "--", "sh", "-c", R"("$0"; "$1"; true)",
                        built(ALREADY_BUILT_STATIC), built(ALREADY_BUILT)}),
              ends_with(3, "-cudart shared", "already_built_static"));
}

TEST_F(Exec, LoadsNoRuntimeIntoAProcessWithoutCuda) {
  const Ended ended = warpdiff({"exec", "--", "cat", "/proc/self/maps"});
  EXPECT_THAT(ended, ends_with(3, "libc.so", "no kernel was launched"));
  EXPECT_THAT(ended.output, Not(HasSubstr("libwarpdiff.so")));
}

TEST_F(Exec, HasTheOptionsAndStatusesOfRun) {
  const std::string program = built(ALREADY_BUILT);
  EXPECT_THAT(warpdiff({"exec"}), ends_with(2, "name a command"));
  EXPECT_THAT(warpdiff({"exec", "--", "./absent"}), ends_with(2, "there is no program ./absent"));
  EXPECT_THAT(warpdiff({"exec", "--executor=gpu", "--", program}), ends_with(2, "gpu not in"));
  EXPECT_THAT(warpdiff({"exec", "--", "sh", "-c", R"("$0"; exit 7)", program}),
              ends_with(2, "exited with status 7"));
  EXPECT_THAT(warpdiff({"exec", "--kernels=other", "--", program}),
              ends_with(3, "no kernel named `other`"));
  EXPECT_THAT(warpdiff({"exec", "--", program}, {"WARPDIFF_GPU=replay"}),
              ends_with(3, (folder / "recordings").string()));
}

Ended run_unedited(const Arguments& options) {
  return execute(join({{"WARPDIFF_GPU=off", built(UNEDITED_TESTS)}, options}), ".");
}

TEST(UneditedTest, FailsOnItsOwnBugAlone) {
  EXPECT_THAT(
      run_unedited({}),
      ends_with(1, "error[out-of-bounds]", "FAILED  ] Unedited.Overruns", "OK ] Unedited.IsRight",
                "error[data-race]", "FAILED  ] Unedited.Races", "OK ] Unedited.LaunchesNothing"));
}

TEST(UneditedTest, CannotExitPastItsBug) {
  EXPECT_THAT(run_unedited({"--gtest_also_run_disabled_tests", "--gtest_filter=*Exits*"}),
              ends_with(1, "the test called exit", "error[out-of-bounds]"));
}

}  // namespace
}  // namespace warpdiff::detail::tools
