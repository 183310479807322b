#pragma once

// Fills in the parts of an Image that come from PTX.

#include <span>
#include <string>
#include <string_view>

#include "core/model/image.hpp"
#include "core/ptx/reach.hpp"

namespace warpdiff::detail::inline core::ptx {

/// Computes Kernel::code_hash, as 32 hex digits.
std::string code_hash(const Reach& reach, std::string_view ptxas_options);

/// Sets what the kernel's code alone decides: its symbol, launch bound, hash and variables, and a
/// problem if it uses dynamic parallelism. Returns what the kernel reaches.
Reach describe_code(const Module& module, const Function& entry,
                    std::span<const core::Variable> variables, std::string_view ptxas_options,
                    Kernel& kernel);

/// Describes a build that has nothing but PTX: its kernels, variables and element types. A kernel's
/// resources are an estimate, with no registers. Returns the paths of the PTX's source files.
/// Throws Error if the PTX cannot be read.
std::vector<std::string> describe_build(Build& build);

}  // namespace warpdiff::detail::inline core::ptx
