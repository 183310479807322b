#pragma once

#include "core/model/image.hpp"

namespace warpdiff::detail {

/// Whether gdb, or a program made from it, is tracing this process now.
bool debugger_is_attached();

/// A copy of an emulator image in which a debugger finds no function and no line, and so sets no
/// breakpoint.
Bytes without_symbols(Bytes image);

}  // namespace warpdiff::detail
