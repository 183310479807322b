// Whole programs through `warpdiff run` and `exec`, on whatever WARPDIFF_GPU gives.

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

Ended run_program(const std::string& name, int size, const Arguments& options = {}) {
  static const ScratchFolder cache;
  return execute(join({{"XDG_CACHE_HOME=" + cache.path().string(), recordings_variable(),
                        built(COMMAND), "run", built(PROGRAMS)},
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

/// The answers are those of a Hopper GPU.
TEST(Runtime, AnswersAsCudaDoes) {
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
