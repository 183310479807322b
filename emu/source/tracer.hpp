#pragma once

namespace warpdiff::detail {

/// Whether gdb, or a program made from it, is tracing this process now.
bool debugger_is_attached();

}  // namespace warpdiff::detail
