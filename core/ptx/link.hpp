#pragma once

#include <span>
#include <string>

namespace warpdiff::detail::ptx {

/// Joins modules of relocatable device code into one whole program. Of a symbol that several define
/// the first is kept, and one that none defines stays extern. Line information is kept, and the
/// rest of the debug information dropped. Throws Error for text that is not PTX.
std::string link(std::span<const std::string> modules);

/// Makes each __managed__ variable a plain __device__ one. warpdiff itself keeps the host's copy in
/// step, so the GPU needs no managed memory.
std::string without_managed_memory(std::string module);

}  // namespace warpdiff::detail::ptx
