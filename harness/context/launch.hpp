#pragma once

#include <vector>

#include "harness/context/harness_state.hpp"
#include "harness/pipeline/launch_memo.hpp"
#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail {

struct LaunchBuffer {
  Allocation* allocation = nullptr;
  Layout element;
  /// See RegionUse::passed_for_writing.
  bool passed_for_writing = false;
};

struct AppliedLaunch : LaunchResult {
  std::vector<LaunchBuffer> buffers;
};

/// Checks one launch and applies its result: stores the memory in the harness, prints the kernel's
/// output, and writes the launch's files. `memo` may be null.
AppliedLaunch run_launch(HarnessState& state, const LaunchRequest& request,
                         LaunchMemo* memo = nullptr);

/// Prints to stderr why no GPU was compared, once in a process. Silent during an exploration, which
/// calls this again for its final report. Call it only for a launch that ran.
void say_once_that_no_gpu_was_compared(const GpuSummary& gpu);

}  // namespace warpdiff::detail
