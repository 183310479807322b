#pragma once

// Gives a kernel types when there is no debug information to read them from. Where the kernel's
// symbol spells a built-in type, such as `float const*`, that type is taken. Everything else, such
// as the members of a closure, is inferred from how the PTX uses the memory (memory_uses.hpp).

#include <string>
#include <string_view>
#include <vector>

#include "core/model/image.hpp"
#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {

/// Returns the kernel's parameters, in which bytes that the kernel never reads are padding. Adds
/// the types that their pointers lead to to Build::elements, and sets the element type of those of
/// Build::variables that the kernel uses and that hold no pointers.
std::vector<Parameter> infer_types(const Module& module, const Function& entry, Build& build);

/// The name, in Build::elements, of a variable's type as one kernel sees it. Kernels may disagree:
/// Kokkos passes each large functor in the same __constant__ array.
std::string view_name(std::string_view kernel_symbol, const core::Variable& variable);

}  // namespace warpdiff::detail::inline core::ptx
