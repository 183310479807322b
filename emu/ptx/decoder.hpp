#pragma once

#include <memory>

#include "core/ptx/module.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

class LoadedModule;

/// An instruction that cannot be decoded becomes one that reports it, if a thread reaches it.
/// Throws Error for a declaration that makes no sense.
std::unique_ptr<const DecodedFunction> decode(const ptx::Function& function, LoadedModule& module);

}  // namespace warpdiff::detail::emu
