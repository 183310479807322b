// Each bug of twins.cu is one error under default settings, and its cured twin is clean and right.

#include <cuda_runtime_api.h>

#include "tests/tools/command/support.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::HasSubstr;
using testing::Not;

Ended run_with(const std::string& name, const std::string& word, const Arguments& variables = {}) {
  static const ScratchFolder cache;
  return execute(join({{"XDG_CACHE_HOME=" + cache.path().string(), "WARPDIFF_GPU=off"},
                       variables,
                       {built(COMMAND), "run", built(TWINS), "-arch=sm_90", "--", name, word}}),
                 ".");
}

Ended run_twin(const std::string& name, bool is_cured, const Arguments& variables = {}) {
  return run_with(name, is_cured ? "1" : "0", variables);
}

struct Twins {
  std::string name;
  std::string kind;
  /// A part of the report that tells this bug from the others of its kind.
  std::string words;
};

std::ostream& operator<<(std::ostream& out, const Twins& twins) {
  return out << twins.name;
}

class Twin : public testing::TestWithParam<Twins> {};

TEST_P(Twin, WithTheBugHasOneError) {
  const Twins& twins = GetParam();
  if (twins.name == "unset_term" && __GNUC__ == 11) {
    GTEST_SKIP() << "GCC 11 cannot give unset locals a value, and nvcc drops this one";
  }
  if (twins.name == "block_size" && CUDART_VERSION < 13000) {
    GTEST_SKIP() << "CUDA 12 has no __block_size__";
  }
  EXPECT_THAT(run_twin(twins.name, false),
              ends_with(1, "error[" + twins.kind + "]", twins.words, "verdict: bug (1 error"));
}

TEST_P(Twin, WithTheCureIsCleanAndRight) {
  const Ended ended = run_twin(GetParam().name, true);
  EXPECT_THAT(ended, ends_with(0, "clean"));
  EXPECT_THAT(ended.output, Not(HasSubstr("warning[")));
}

INSTANTIATE_TEST_SUITE_P(
    Each, Twin,
    testing::Values(Twins{"short_grid", "unwritten-output", "an x of 4 in place of 3"},
                    Twins{"host_overrun", "out-of-bounds", "cudaMemcpy"},
                    Twins{"in_child", "out-of-bounds", "element 8"},
                    Twins{"reset", "data-race", "set it before the launch"},
                    Twins{"drained", "data-race", "set it before the launch"},
                    Twins{"no_acquire", "data-race",
                          "__threadfence() between the signal and the access"},
                    Twins{"atomic_and_plain", "data-race", "put __syncwarp()"},
                    Twins{"lock_step", "data-race", "__syncwarp"},
                    Twins{"member", "data-race", "[1].speed`"},
                    Twins{"wrapped_index", "out-of-bounds", "wrapped below 0"},
                    Twins{"local_atomic", "invalid-pointer", "has no atomics"},
                    Twins{"missing_return", "undefined-arithmetic", "without a return statement"},
                    Twins{"last_member", "out-of-bounds", "taps"},
                    Twins{"unset_local", "uninitialized-read", "was never set"},
                    Twins{"unset_maximum", "uninitialized-read", "fmaxf(largest"},
                    Twins{"unset_term", "uninitialized-read", "`total[0]` gets its value"},
                    Twins{"walking_pointer", "out-of-bounds", "at byte 16 of the local `first`"},
                    Twins{"wide_store", "out-of-bounds", "`row`, which has 24 bytes"},
                    Twins{"ended_scope", "invalid-pointer", "`inner`, whose lifetime has ended"},
                    Twins{"block_size", "invalid-launch", "__block_size__"},
                    Twins{"local_limit", "invalid-launch", "local memory"},
                    Twins{"inherited", "out-of-bounds", "shared `cells`"},
                    Twins{"beside_open_order", "out-of-bounds", "of `out`"},
                    Twins{"unset_branch", "uninitialized-read", "decides a branch"},
                    Twins{"cluster_size", "invalid-launch", "no multiple of the cluster's 4"},
                    Twins{"two_arms", "barrier-divergence", "different barriers"},
                    Twins{"tagged_pointer", "out-of-bounds", "element 2"},
                    Twins{"after_reset", "invalid-pointer", "cudaDeviceReset"}),
    [](const auto& test) { return test.param.name; });

TEST(CorrectProgram, ThatResemblesABugIsClean) {
  for (const std::string name :
       {"ordered_reset", "flexible_array", "padding_lanes", "cancelled_term"}) {
    EXPECT_THAT(run_twin(name, true), ends_with(0, "verdict: clean")) << name;
    EXPECT_THAT(run_twin(name, true, {"WARPDIFF_EXECUTOR=ptx"}), ends_with(0, "verdict: clean"))
        << name;
  }
}

TEST(CorrectProgram, ThatDependsOnNvccOrOnTheHardwareGetsAWarning) {
  EXPECT_THAT(run_twin("argument_order", false),
              ends_with(0, "warning[output-mismatch]", "in different orders"));
  EXPECT_THAT(run_twin("unfenced_lock", false),
              ends_with(0, "warning[data-race]", "taken with no fence"));
  for (const std::string name : {"argument_order", "unfenced_lock"}) {
    EXPECT_THAT(run_twin(name, true), ends_with(0, "verdict: clean\n")) << name;
  }
}

TEST(Barrier, MayBePassedBeforeLeavingItsLoop) {
  EXPECT_THAT(run_twin("loop_exit", false), ends_with(1, "error[barrier-divergence]"));
  EXPECT_THAT(run_twin("loop_exit", true), ends_with(0, "verdict: clean"));
}

TEST(UnsetLocal, IsFoundFromPtxAlone) {
  const Arguments ptx{"WARPDIFF_EXECUTOR=ptx"};
  EXPECT_THAT(run_twin("unset_maximum", false, ptx), ends_with(1, "was never set"));
  EXPECT_THAT(run_twin("unset_maximum", true, ptx), ends_with(0, "verdict: clean\n"));
}

TEST(Memory, HasTheProgrammersName) {
  for (const std::string name : {"grid.cells", "d_sums", "energy", "right", "out"}) {
    EXPECT_THAT(run_with("names", name), ends_with(1, "element 3 of `" + name + "`"));
  }
  EXPECT_THAT(
      run_with("names", "energy").output,
      testing::ContainsRegex("`energy` was allocated at twins.cu:[0-9]+, called from twins"));
}

TEST(Memory, CanBeSuppressedByItsNameOrByItsLine) {
  const std::string report = run_with("names", "energy").output;
  const std::size_t start = report.find("twins.cu", report.find("allocated at"));
  const ScratchFolder folder;
  const std::string file = folder.path() / "allowed";
  for (const std::string& name :
       {std::string("energy"), report.substr(start, report.find(',', start) - start)}) {
    write_text(file, "out-of-bounds memory=" + name);
    EXPECT_THAT(run_with("names", "energy", {"WARPDIFF_SUPPRESSIONS=" + file}),
                ends_with(0, "1 suppressed"));
    EXPECT_THAT(run_with("names", "out", {"WARPDIFF_SUPPRESSIONS=" + file}), ends_with(1, "`out`"));
  }
}

TEST(Lock, HidesNoRaceWhoeverWinsIt) {
  for (const std::string schedule : {"forward", "reverse"}) {
    const Arguments variables{"WARPDIFF_SCHEDULE=" + schedule};
    EXPECT_THAT(run_twin("lucky_lock", false, variables), ends_with(1, "error[data-race]"));
    EXPECT_THAT(run_twin("lucky_lock", true, variables), ends_with(0, "clean"));
  }
}

TEST(Target, FollowsTheVariableAndElseTheArchitecture) {
  EXPECT_THAT(run_twin("shared_limit", false), ends_with(0, "clean"));
  EXPECT_THAT(run_twin("short_grid", false), ends_with(1, "limits of the NVIDIA H100 (sm_90)"));
  const Arguments smaller{"WARPDIFF_TARGET=sm_120"};
  EXPECT_THAT(run_twin("shared_limit", false, smaller), ends_with(1, "(sm_120)"));
  EXPECT_THAT(run_twin("shared_limit", true, smaller), ends_with(0, "clean"));
  EXPECT_THAT(run_twin("shared_limit", true, {"WARPDIFF_TARGET=hopper"}).output,
              HasSubstr("must be one of sm_75"));
}

TEST(Launch, NamesTheCallsThatLedToIt) {
  EXPECT_THAT(run_twin("member", false).output,
              testing::ContainsRegex("launched at twins.cu:[0-9]+, called from twins.cu:[0-9]+"));
}

}  // namespace
}  // namespace warpdiff::detail::tools
