#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warpdiff::detail::inline core::ptx {

/// Joins modules of relocatable device code into one program. If several modules define a symbol,
/// the first definition is kept; if none does, the symbol stays extern. Line information is kept,
/// and other debug information is dropped. Throws Error for text that is not PTX.
std::string link(std::span<const std::string> modules);

/// Turns each __managed__ variable into a plain __device__ variable. warpdiff itself keeps the
/// host's copy up to date, so the GPU needs no managed memory.
std::string without_managed_memory(std::string module);

/// Whether a function belongs to the device runtime, which implements `<<<>>>` and the runtime API
/// inside kernels. warpdiff cannot run a kernel that calls such a function.
bool is_in_device_runtime(std::string_view function);

/// Defines the PTX's device runtime functions (for dynamic parallelism) as traps. warpdiff does not
/// link the device runtime, and without these stubs none of the PTX's kernels could be assembled.
std::string with_device_runtime_stubs(const std::string& program);

}  // namespace warpdiff::detail::inline core::ptx
