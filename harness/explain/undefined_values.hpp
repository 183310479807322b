#pragma once

#include <vector>

#include "emu/emulator.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// A read of an undefined value (unwritten memory, a shuffle from an absent lane) is a bug only if
/// the value matters. Runs the launch again with other values in its place, and makes the warning
/// an error if that changes the result or the addresses that are touched.
void weigh_undefined_values(const Setup& setup, const Emulator& emulator,
                            std::vector<Diagnostic>& findings);

}  // namespace warpdiff::detail
