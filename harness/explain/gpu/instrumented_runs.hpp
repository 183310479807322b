#pragma once

#include <warpdiff/options.hpp>

#include "device/gpu.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// Runs the instrumented kernel with no delays, unless the plain image was refused or did not end.
InstrumentedResult watch_launch(Gpu& gpu, const Job& job, const GpuOutcome& plain,
                                const Options& options);

/// Runs the instrumented kernel Options::shaken_runs times with delays, if neither it nor the plain
/// image met any trouble without them. It stops early at a run that fails, since each costs a
/// worker.
Shaking shake_launch(Gpu& gpu, const Setup& setup, const GpuOutcome& plain, const Options& options);

}  // namespace warpdiff::detail
