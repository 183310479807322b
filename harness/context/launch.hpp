#pragma once

#include <driver_types.h>

#include <vector>

#include "core/findings/facts/host.hpp"
#include "harness/context/commands.hpp"
#include "harness/context/memory/snapshot.hpp"

namespace warpdiff::detail::harness {

/// The result of a launch whose effects have been applied to the Context.
struct AppliedLaunch : LaunchResult {
  std::vector<LaunchBuffer> buffers;
};

/// Reports a launch that cannot be made at all. `code` becomes the last error, and is returned.
cudaError_t reject_launch(const RuntimeCall& call, cudaError_t code, fact::BadCall::Reason reason);

/// Prints to stderr why no GPU was compared, once in a process. Silent during an exploration, which
/// calls this again for its final report. Call it only for a launch that ran.
void say_once_that_no_gpu_was_compared(const GpuSummary& gpu);

}  // namespace warpdiff::detail::harness
