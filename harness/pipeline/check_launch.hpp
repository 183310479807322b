#pragma once

#include <optional>
#include <vector>

#include <warpdiff/detail/kernel.hpp>
#include <warpdiff/launch.hpp>

#include "core/findings/report_data.hpp"
#include "emu/identify.hpp"
#include "harness/context/harness_state.hpp"
#include "harness/pipeline/launch_memo.hpp"

namespace warpdiff::detail {

struct LaunchRequest {
  Launch shape;
  KernelCall call;
  /// Absent for a function that the compile step did not see.
  std::optional<KernelIdentity> identity;
  bool cooperative = false;
  /// If not, the emulator alone runs it for its result, and finds only what stops a thread.
  bool is_checked = true;
  /// If there is one, a launch that it holds is not run again.
  LaunchMemo* memo = nullptr;
};

struct LaunchBuffer {
  Allocation* allocation = nullptr;
  Layout element;
  /// As RegionUse's.
  bool passed_for_writing = false;
};

struct LaunchResult {
  ReportData report;
  /// The findings that were allowed.
  std::vector<Diagnostic> excused;
  /// CUDA's code for how the launch ended on the GPU, if one ran it: 0, 700.
  std::optional<int> gpu_error;
  /// Whether either side ran it to its end.
  bool has_result = false;
  std::vector<LaunchBuffer> buffers;
};

/// Runs one launch on both sides, compares them, and leaves its result in the harness's memory.
LaunchResult check_launch(HarnessState& state, const LaunchRequest& request);

/// On stderr, if none was. Whoever diverts reports says it for the one that the user gets.
void say_once_that_no_gpu_was_compared(const GpuSummary& gpu);

/// A report of no launch.
ReportData blank_report(const Options& options);

}  // namespace warpdiff::detail
