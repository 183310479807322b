#pragma once

#include <string>

namespace warpdiff::detail::inline core {

/// A line of warning for each WARPDIFF_* variable that is set and that nothing reads, with the
/// nearest name that something does read.
std::string unknown_variable_warnings();

}  // namespace warpdiff::detail::inline core
