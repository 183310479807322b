// Whole programs through `warpdiff run` and `exec`, on whatever WARPDIFF_GPU gives.

#include <cuda_runtime_api.h>

#include "core/model/options.hpp"
#include "tests/tools/command/support.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::HasSubstr;
using testing::Not;

std::filesystem::path recordings() {
  const std::string folder = environment("WARPDIFF_RECORDINGS");
  return folder.empty() ? RECORDINGS : folder;
}

std::string recordings_variable() {
  return "WARPDIFF_RECORDINGS=" + recordings().string();
}

/// `prefix` has variables, and perhaps a program that runs the rest.
Ended run_program(const std::string& name, int size, const Arguments& options = {},
                  const Arguments& prefix = {}) {
  static const ScratchFolder cache;
  return execute(join({{"XDG_CACHE_HOME=" + cache.path().string(), recordings_variable()},
                       prefix,
                       {built(COMMAND), "run", built(PROGRAMS)},
                       options,
                       {"--", name, std::to_string(size)}}),
                 ".");
}

/// "programs.cu:12", for the first line that holds the text.
std::string place_of(const std::string& text) {
  const std::string source = read_text(built(PROGRAMS));
  const auto before = std::ranges::count(source.substr(0, source.find(text)), '\n');
  return "programs.cu:" + std::to_string(before + 1);
}

/// Unless the mode lets the run do without a GPU, and it did.
void expect_gpu_to_say(const Ended& ended, const std::string& text) {
  const std::string mode = environment("WARPDIFF_GPU");
  const bool needs_gpu = mode == "require" || mode == "record" || mode == "replay";
  if (needs_gpu || ended.output.find("no GPU was compared") == std::string::npos) {
    EXPECT_THAT(ended.output, testing::ContainsRegex("on the GPU [^\n]*" + text));
  }
}

/// The answers are those of a Hopper GPU with CUDA 13.0.
TEST(Runtime, AnswersAsCudaDoes) {
  if (CUDART_VERSION != 13000) {
    GTEST_SKIP() << "the recorded answers are of another version of CUDA";
  }
  const std::filesystem::path recorded = recordings() / "runtime_answers.txt";
  const std::string mode = environment("WARPDIFF_GPU");
  if (mode == "record") {
    write_text(recorded, execute({built(ANSWERS)}, ".").output);
  } else if (mode == "require") {
    EXPECT_EQ(execute({built(ANSWERS)}, ".").output, read_text(recorded));
  }
  const Ended checked = execute({"WARPDIFF_GPU=off", "sh", "-c", R"("$0" exec -- "$1" 2>/dev/null)",
                                 built(COMMAND), built(ANSWERS)},
                                ".");
  EXPECT_EQ(checked.output, read_text(recorded));
}

TEST(Program, WithAnUnallocatedPointerAndNoChecks) {
  const Ended ended = run_program("fill", 0);
  EXPECT_THAT(ended, ends_with(1, "error[invalid-pointer]", "thread (0,0,0)",
                               place_of("data[threadIdx.x] = value"), "[unchecked-error]",
                               place_of("fill<<<"), "warpdiff run ", " -- fill 0"));
  expect_gpu_to_say(ended, "700");
  EXPECT_THAT(run_program("fill", 32), ends_with(0, "clean"));
}

TEST(Program, ThatReadsBeforeItsBoundsTest) {
  const Ended ended = run_program("laplace", 45);
  EXPECT_THAT(ended, ends_with(1, "error[out-of-bounds]", "element 2025", "block (7,0,0)",
                               "thread (233,0,0)", place_of("= mask[index]")));
  expect_gpu_to_say(ended, "no error");
  EXPECT_THAT(run_program("laplace", 16), ends_with(0, "clean"));
}

TEST(Program, ThatLaunchesPastALimit) {
  const Ended block = run_program("square_block", 33);
  EXPECT_THAT(block, ends_with(1, "error[invalid-launch]", "1024", "CUDA: invalid",
                               "the program exited with status 1"));
  expect_gpu_to_say(block, "cudaErrorInvalid");
  EXPECT_THAT(run_program("rows", 0), ends_with(1, "error[invalid-launch]", "grid"));
  EXPECT_THAT(run_program("rows", 65536), ends_with(1, "error[invalid-launch]", "65535"));
  EXPECT_THAT(run_program("square_block", 32), ends_with(0, "clean"));
}

TEST(Program, WhoseThreadsFlushOverEachOther) {
  EXPECT_THAT(run_program("flush", 3), ends_with(1, "error[data-race]", "thread (0,0,0)",
                                                 "thread (1,0,0)", place_of("= results[index]")));
  EXPECT_THAT(run_program("flush", 4), ends_with(0, "the last result is 633"));
}

TEST(Program, ThatFailsByItselfNeverGivesZero) {
  EXPECT_THAT(run_program("exit_with", 7), ends_with(2, "the program exited with status 7"));
  EXPECT_THAT(run_program("abort", 0), ends_with(3, "the program was killed by signal 6"));
  EXPECT_THAT(run_program("nothing", 1), ends_with(2, "the program exited with status 1"));
}

TEST(Program, ThatLaunchesNothingIsInconclusive) {
  EXPECT_THAT(run_program("nothing", 0), ends_with(3, "no kernel was launched"));
}

TEST(Program, IsCheckedOnlyAsFarAsTheOptionsSay) {
  const auto run_with = [](const Arguments& options) {
    return run_program("race_between_fills", 3, options);
  };
  EXPECT_THAT(run_with({"--kernels", "fill"}), ends_with(0, "other than `fill` ran unchecked"));
  EXPECT_THAT(run_with({"--kernel=fill", "--kernel=flush*"}), ends_with(1, "error[data-race]"));
  EXPECT_THAT(run_with({"--kernels", "misspelt"}), ends_with(3, "no kernel named `misspelt`"));
  const Ended capped = run_with({"--max-launches", "1"});
  EXPECT_THAT(capped, ends_with(3, "the cap of 1"));
  EXPECT_THAT(capped.output, Not(HasSubstr("data-race")));
}

TEST(Program, MayLaunchAnyNumberOfTimes) {
  EXPECT_THAT(run_program("launches", 10100, {}, {"WARPDIFF_GPU=off"}),
              ends_with(1, "the sum is 323200", "error[data-race]", "kernel flush_results",
                        "in launch 10101 of 10101"));
}

TEST(Program, MayKeepVeryManyAllocations) {
  EXPECT_THAT(run_program("allocations", 20000, {}, {"WARPDIFF_GPU=off"}),
              ends_with(1, "error[out-of-bounds]", "element 31"));
}

/// There are no recordings of the launches that a budget's tests make.
Arguments live_gpu_or_none() {
  return {environment("WARPDIFF_GPU") == "require" ? "WARPDIFF_GPU=require" : "WARPDIFF_GPU=off"};
}

TEST(Program, KeepsItsMemoryThroughUncheckedLaunchesAndIsNotCleanIfOneGoesWrong) {
  const Arguments budget{"--budget", "1e-9"};
  EXPECT_THAT(run_program("on_device", 0, budget, live_gpu_or_none()),
              ends_with(0, "the counts are 20 and 30", "1 of 30 launches"));
  EXPECT_THAT(run_program("pointers", 4, budget, live_gpu_or_none()),
              ends_with(0, "the sum is 10"));
  EXPECT_THAT(run_program("on_device", 8, budget, live_gpu_or_none()),
              ends_with(3, "a launch went wrong, and was not judged"));
}

TEST(Program, WithNoTimeLeftStillHasItsEdgeBlocksCheckedAndItsWholeResult) {
  const Arguments budget{"--budget", "1e-9"};
  const Arguments gpu = live_gpu_or_none();
  EXPECT_THAT(
      run_program("blocks", 0, budget, gpu),
      ends_with(0, "the sum is 96000",
                "verdict: clean; the budget covered 1 of 3 launches and 32 of 3000 blocks"));
  EXPECT_THAT(run_program("blocks", 1, budget, gpu),
              ends_with(1, "error[out-of-bounds]", "block (999,0,0)"));
  EXPECT_THAT(run_program("launches", 5, budget, {"WARPDIFF_GPU=off"}),
              ends_with(1, "error[data-race]", "count_up: 1 of 5 launches"));
}

TEST(Program, IsNotMisjudgedByASample) {
  const Arguments prefix{"WARPDIFF_GPU=off", "WARPDIFF_BUDGET=1e-9"};
  EXPECT_THAT(run_program("chain", 64, {}, prefix), ends_with(0, "the count is 64", "64 of 64"));
  EXPECT_THAT(run_program("no_wait", 64, {}, prefix), ends_with(1, "error[data-race]", "32 of 64"));
}

TEST(Program, WithTimeEnoughIsCheckedWhole) {
  EXPECT_THAT(run_program("blocks", 0, {}, {"WARPDIFF_GPU=off", "WARPDIFF_BUDGET=1e6"}),
              ends_with(0, "count_up: 3 of 3 launches and 3000 of 3000 blocks; never ran " +
                               place_of("// Excluded")));
  EXPECT_THAT(run_program("blocks", 0, {"--budget", "soon"}), ends_with(2, "number of seconds"));
}

TEST(Program, TellsOfFindingsAsItGoesAndReportsAtCtrlC) {
  // The script sends the signal once the first finding has been printed.
  const std::string script = R"(log=$(mktemp); env --default-signal=INT "$@" 2>"$log" & job=$!
    until grep -q 'warpdiff: found' "$log" || ! kill -0 $job; do sleep 0.1; done
    kill -INT $job; wait $job; status=$?; cat "$log"; rm "$log"; exit $status)";
  EXPECT_THAT(run_program("spin", 0, {}, {"WARPDIFF_GPU=off", "sh", "-c", script, "sh"}),
              ends_with(130, "warpdiff: found error[data-race] at programs.cu:",
                        "error[out-of-bounds]", "verdict: bug (2 errors"));
}

TEST(Program, ThatIsAlreadyBuilt) {
  const auto exec = [](const std::string& count) {
    return execute(
        {recordings_variable(), built(COMMAND), "exec", "--", built(ALREADY_BUILT), count}, ".");
  };
  EXPECT_THAT(exec("1024"), ends_with(0, "the last value is 2046"));
  const Ended overrun = exec("1000");
  EXPECT_THAT(overrun, ends_with(1, "error[out-of-bounds]", "block (3,0,0)", "thread (232,0,0)"));
  expect_gpu_to_say(overrun, "no error");
}

}  // namespace
}  // namespace warpdiff::detail::tools
