#pragma once

#include <string>

#include "device/gpu.hpp"
#include "harness/pipeline/policy.hpp"

namespace warpdiff::detail {

/// Sets how the launch ended on the GPU, where the instrumented kernel stopped threads, and any
/// guard space that was overwritten, against what the emulator found. `where` names the GPU, as in
/// "on the GPU (NVIDIA H100, live)".
void diff_errors(const Job& job, const GpuOutcome& gpu, const std::string& where,
                 Findings& findings);

}  // namespace warpdiff::detail
