#pragma once

#include <span>
#include <string>

namespace warpdiff::detail::inline core::ptx {

/// Joins modules of relocatable device code into one program. If several modules define a symbol,
/// the first definition is kept; if none does, the symbol stays extern. Line information is kept,
/// and other debug information is dropped. Throws Error for text that is not PTX.
std::string link(std::span<const std::string> modules);

/// Turns each __managed__ variable into a plain __device__ variable. warpdiff itself keeps the
/// host's copy up to date, so the GPU needs no managed memory.
std::string without_managed_memory(std::string module);

}  // namespace warpdiff::detail::inline core::ptx
