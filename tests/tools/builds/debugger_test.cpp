// Scripted runs of gdb on debugged.cu.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/os/files.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

struct Script {
  std::string launch;
  Arguments commands;
  std::string program = DEBUGGED;
  bool has_extension = true;
};

/// What a shell command prints, however it ends.
std::string output_of(const Arguments& command, const std::filesystem::path& folder = "/") {
  try {
    return run_tool(command, folder);
  } catch (const ToolFailure& failure) {
    return failure.output();
  }
}

Arguments gdb() {
  return {"env", "WARPDIFF_GPU=off", "gdb", "-nx", "-quiet", "-iex", "set debuginfod enabled off"};
}

std::string debug(const Script& script) {
  Arguments command = join({gdb(), {"-batch"}});
  if (script.has_extension) {
    command = join({command, {"-x", EXTENSION}});
  }
  for (const std::string& line : script.commands) {
    command = join({command, {"-ex", line}});
  }
  return output_of(join({command, {"--args", script.program, script.launch}}));
}

/// The place of the source's line that holds the text.
std::string line_with(const std::string& text) {
  const std::vector<std::string> lines = split_lines(read_text(DEBUGGED_SOURCE));
  const auto found = std::ranges::find_if(
      lines, [&](const std::string& line) { return line.find(text) != std::string::npos; });
  return "debugged.cu:" + std::to_string(found - lines.begin() + 1);
}

TEST(Debugger, StopsInTheGuiltyThreadWithNoExtension) {
  const std::string output =
      debug({.launch = "laplace",
             .commands = {"run", "print index", "print blockIdx", "print threadIdx.x", "continue"},
             .has_extension = false});
  EXPECT_THAT(output, AllOf(HasSubstr("out_of_bounds in block (7,0,0) thread (233,0,0)"),
                            HasSubstr("$1 = 2025"), HasSubstr("$2 = {x = 7, y = 0, z = 0}"),
                            HasSubstr("$3 = 233"), HasSubstr("and 22 more threads"),
                            HasSubstr("exited with code 01")));
}

TEST(Debugger, StopsInACheckedBuildToo) {
  EXPECT_THAT(debug({"laplace", {"run", "print index"}, DEBUGGED_OPTIMISED}),
              AllOf(HasSubstr("$1 = 2025"), HasSubstr("build with EMULATOR debug")));
}

TEST(Debugger, StopsAtBothSidesOfARace) {
  const std::string output = debug({"race", {"run", "continue", "continue"}});
  EXPECT_THAT(output, AllOf(ContainsRegex("at its write.*tile.threadIdx.x. = own"),
                            ContainsRegex("at its read.*= tile.partner."),
                            HasSubstr("exited with code 01"), Not(HasSubstr("declined"))));
}

TEST(Debugger, StepsOnFromAFinding) {
  EXPECT_THAT(debug({.launch = "race",
                     .commands = {"set environment WARPDIFF_SCHEDULE forward", "run", "next",
                                  "print tile[0] == own", "next", "next", "print partner"},
                     .has_extension = false}),
              AllOf(HasSubstr("$1 = true"), HasSubstr("$2 = 63")));
}

TEST(Debugger, GoesOnAfterCallingAFunction) {
  EXPECT_THAT(debug({"insist", {"run", "print square(doubled)", "continue"}}),
              AllOf(HasSubstr("$1 = 100"), HasSubstr("exited with code 01")));
}

TEST(Debugger, ShowsTheKernelsFrameAtABarrierAndAnAssertion) {
  EXPECT_THAT(debug({.launch = "diverge",
                     .commands = {"run", "print half", "continue", "print half"},
                     .has_extension = false}),
              ContainsRegex("\\$1 = 0.*\\$2 = 1|\\$1 = 1.*\\$2 = 0"));
  EXPECT_THAT(
      debug({.launch = "insist", .commands = {"run", "print doubled"}, .has_extension = false}),
      AllOf(HasSubstr("assert(doubled != 10);"), HasSubstr("$1 = 10")));
}

TEST(Debugger, StopsInAnEndlessLoop) {
  EXPECT_THAT(debug({"overshoot",
                     {"set environment WARPDIFF_TIMEOUT 0.5", "run", "print step", "continue"}}),
              AllOf(HasSubstr("timeout in block (0,0,0) thread (3,0,0)"), HasSubstr("$1 = 2"),
                    HasSubstr("verdict: inconclusive")));
}

TEST(Debugger, BreakpointFiresOnceForEachThread) {
  EXPECT_THAT(
      debug({"halve",
             {"break " + line_with("in the functor"), "ignore 1 100", "run", "info breakpoints"}}),
      HasSubstr("already hit 2 times"));
  // A race takes further runs, and the host program enters its copy of a __global__ function.
  for (const char* program : {DEBUGGED, DEBUGGED_OPTIMISED}) {
    EXPECT_THAT(debug({"race",
                       {"break -qualified reverse", "ignore 1 10000", "run", "continue", "continue",
                        "info breakpoints"},
                       program}),
                HasSubstr("already hit 256 times"));
  }
}

TEST(Debugger, TimeDoesNotRunOutAtABreakpoint) {
  EXPECT_THAT(
      debug({"reverse",
             {"set environment WARPDIFF_TIMEOUT 1", "tbreak reverse", "run", "shell sleep 1.5",
              "cuda break reverse block 3 thread 63", "continue", "cuda thread", "continue"}}),
      AllOf(HasSubstr("block (3,0,0), thread (63,0,0), warp 1, lane 31"),
            HasSubstr("verdict: clean")));
}

TEST(Debugger, ListsThreadsAndSwitchesBetweenThem) {
  const std::string output =
      debug({"reverse",
             {"cuda break " + line_with("after the barrier") + " block 2 thread (5,0,0)", "run",
              "info cuda threads", "print own", "cuda thread 40", "print own", "print threadIdx.x",
              "cuda thread 5", "print own", "cuda thread 2", "cuda block 3", "cuda warp 1 lane 9",
              "print own", "continue"}});
  EXPECT_THAT(output, AllOf(ContainsRegex("\\* +.2,0,0. +.5,0,0. +.5,0,0. +1 +running +" +
                                          line_with("after the barrier")),
                            ContainsRegex(".6,0,0. +.63,0,0. +58 +at barrier +" +
                                          line_with("__syncthreads")),
                            HasSubstr("$1 = 205"), HasSubstr("$2 = 240"), HasSubstr("$3 = 40"),
                            HasSubstr("$4 = 205"), HasSubstr("The thread has ended"),
                            HasSubstr("is not in a resident block"), HasSubstr("$5 = 241"),
                            HasSubstr("exited normally")));
}

TEST(Debugger, ServesTheMachineInterface) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "commands",
             "-exec-run\n-stack-list-variables --simple-values\n"
             "-interpreter-exec console \"info cuda kernels\"\n-exec-continue\n-gdb-exit\n");
  const std::string output =
      output_of(join({{"sh", "-c", R"(exec "$@" < commands)", "sh"},
                      gdb(),
                      {"-i=mi", "-x", EXTENSION, "--args", DEBUGGED, "laplace"}}),
                scratch.path());
  EXPECT_THAT(output,
              AllOf(ContainsRegex(R"(\*stopped,reason="signal-received"[^]]*func="laplace")"),
                    HasSubstr(R"({name="index",type="const int",value="2025"})"),
                    HasSubstr("(8,1,1)  (256,1,1)  laplace"), HasSubstr(R"(exit-code="01")"),
                    Not(HasSubstr("^error"))));
}

// The fake driver runs no kernel, so its result differs. gdb stands in for cuda-gdb.
TEST(Debugger, GpuFindingsCommandRunsTheLaunchInTheWorker) {
  const ScratchFolder scratch;
  const Arguments on_fake_gpu = {"env", "-u", "WARPDIFF_WORKER", "WARPDIFF_GPU=require",
                                 std::string("LD_LIBRARY_PATH=") + FAKE_DRIVER_FOLDER};
  const std::string report = output_of(join({on_fake_gpu, {DEBUGGED}}));
  const std::string label = "debug on the GPU: ";
  ASSERT_THAT(report, HasSubstr(label));
  const std::string command = split_lines(report.substr(report.find(label) + label.size())).front();
  const std::string stand_in =
      "cuda-gdb() { gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break cuLaunchKernelEx' "
      "-ex 'ignore 1 100' \"$@\" -ex 'info breakpoints'; }; ";
  EXPECT_THAT(output_of(join({on_fake_gpu, {"bash", "-c", stand_in + command}}), scratch.path()),
              HasSubstr("already hit"));
}

}  // namespace
}  // namespace warpdiff::detail::tools
