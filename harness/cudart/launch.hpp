#pragma once

#include <driver_types.h>

#include "harness/context/launch.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail {

/// Runs and checks a launch that host code makes, and gives the error that CUDA would give at once.
/// A fault shows only in later calls. Throws Error where nothing is observing.
cudaError_t launch_from_host(const RuntimeCall& call, LaunchRequest request, cudaStream_t stream);

/// Reports a launch that cannot be made at all, and gives `code`, which becomes the last error.
cudaError_t reject_launch(const RuntimeCall& call, cudaError_t code, const char* message);

}  // namespace warpdiff::detail
