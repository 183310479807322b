#pragma once

#include <optional>

#include "device/instrument/instrumented_kernel.hpp"
#include "device/instrument/write_trace.hpp"

namespace warpdiff::detail {

/// Runs an instrumented kernel that logs writes. Gives nothing if the run failed, or if it would
/// miss some.
std::optional<WriteTrace> log_writes(const InstrumentedKernel& kernel, Gpu& gpu, const Job& job,
                                     const WriteFilter& filter, double timeout);

}  // namespace warpdiff::detail
