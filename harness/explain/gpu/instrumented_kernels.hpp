#pragma once

#include <string>
#include <vector>

#include "core/model/job.hpp"
#include "device/instrument/instrumented_kernel.hpp"

namespace warpdiff::detail {

/// The job's kernel, instrumented once for each process. Throws Error if it cannot be.
const InstrumentedKernel& instrumented_kernel(
    const Job& job, instrumentation::Purpose purpose = instrumentation::Purpose::check_accesses);

/// The PTX that is worth compiling while a kernel's first launch runs: of its own instrumented
/// kernel, and of those of a few more kernels of its file, which a test is likely to launch too. It
/// leaves out what it has given before.
std::vector<std::string> upcoming_ptx(const Job& job);

}  // namespace warpdiff::detail
