#pragma once

#include <span>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>

#include "device/instrument/instrumented_kernel.hpp"

// An instrumented kernel is a kernel's PTX with code added that checks or logs its accesses on the
// GPU. These functions cache such kernels, and map their instructions and variables to the source.

namespace warpdiff::detail::harness {

/// The job's kernel with instrumentation, made once in a process. Throws Error if the kernel cannot
/// be instrumented.
const device::InstrumentedKernel& instrumented_kernel(
    const Job& job,
    device::instrumentation::Purpose purpose = device::instrumentation::Purpose::check_accesses);

/// The instrumented PTX of the job's kernel and of a few others in its file, for the driver to
/// compile during the kernel's first launch. No kernel's PTX is given twice.
std::vector<std::string> upcoming_ptx(const Job& job);

/// The lines of an inlined call stack that lie in the user's files. If none does, the innermost
/// line.
std::vector<SourcePlace> places_of(std::span<const device::instrumentation::SourceLine> lines,
                                   const Image& image);

/// The variable's name in the source, without its scope.
std::string bare_name(const device::instrumentation::WatchedVariable& variable);

/// Describes a GPU thread's access at a site, except for the memory that it touched.
Access access_of(const device::GpuThread& thread, const device::instrumentation::Site& site,
                 const Job& job);

}  // namespace warpdiff::detail::harness
