#pragma once

#include <string>

#include "core/ptx/module.hpp"

// The device runtime is what `<<<>>>` and the runtime API become in device code. warpdiff does not
// link it, so a kernel that reaches it runs on neither side.

namespace warpdiff::detail {

bool is_in_device_runtime(const ptx::Function* function);

/// Gives each of its functions that a program calls a body that traps, so that the program can be
/// assembled for the sake of its other kernels.
std::string with_device_runtime_stubs(const std::string& program);

}  // namespace warpdiff::detail
