#pragma once

#include <string>

#include "core/ptx/module.hpp"
#include "core/ptx/reach.hpp"

// The parts of a module that its instrumented kernel takes over as they are, but for all debug
// information.

namespace warpdiff::detail::instrumentation {

/// Empty for a place in the source.
std::string statement_text(const ptx::Statement& statement);

std::string preamble_text(const ptx::Module& module);

/// Prototypes, then variables in the source's order: an initialiser may name either.
std::string declarations_text(const ptx::Module& module, const ptx::Reach& reach);

/// One of the worker's own kernels. Empty if that is the kernel which is `declared` already.
std::string helper_kernel_text(const ptx::Module& module, const ptx::Reach& declared,
                               const char* name);

}  // namespace warpdiff::detail::instrumentation
