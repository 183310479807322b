#include "harness/context/launch.hpp"

#include <cstdio>
#include <mutex>
#include <utility>

#include "core/os/standard_error.hpp"
#include "harness/context/device_turn.hpp"
#include "harness/context/memory/setup.hpp"
#include "harness/pipeline/launch_files.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail {

AppliedLaunch run_launch(HarnessState& state, const LaunchRequest& request, LaunchMemo* memo) {
  const auto turn = device_turn();
  Snapshot last;
  const auto snapshot = [&](const Build& build, const Kernel& kernel) {
    last = {};  // Ends the loans of the previous snapshot.
    last = set_up(state, *request.identity->image, build, kernel, request.shape, request.call);
    return std::move(static_cast<Setup&>(last));
  };
  const auto history = [&](Address address) { return unusable_buffer_at(address, state.id); };
  AppliedLaunch result{check_launch(
      request, {state.options, state.suppressions, snapshot, history, LiveGpu::shared, memo})};

  save_files(result, state.options);
  if (!result.memory.bytes.empty()) {
    keep_result(state, last, result.memory);
  }
  static_cast<void>(std::fwrite(result.printed.data(), 1, result.printed.size(), stdout));
  if (memo != nullptr && result.is_repeatable) {
    memo->keep(result);
  }
  if (request.is_checked && result.was_run) {
    say_once_that_no_gpu_was_compared(result.report.gpu);
  }
  for (std::size_t region = 0; region < last.owners.size(); ++region) {
    if (const RegionOwner& owner = last.owners[region]; owner.allocation != nullptr) {
      result.buffers.push_back(
          {owner.allocation, result.job.regions[region].element, owner.passed_for_writing});
    }
  }
  return result;
}

void say_once_that_no_gpu_was_compared(const GpuSummary& gpu) {
  static std::once_flag said;
  if (gpu.source == GpuSource::none && !reports_are_diverted()) {
    std::call_once(
        said, [&] { print_to_stderr("warpdiff: no GPU was compared: " + gpu.absence + "\n"); });
  }
}

}  // namespace warpdiff::detail
