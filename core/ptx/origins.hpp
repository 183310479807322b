#pragma once

#include <string_view>
#include <unordered_map>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {

using VariablesByName = std::unordered_map<std::string_view, const Variable*>;

/// Finds the variable that each register of a function points into. The result maps a register's
/// name to one of `variables`, and each variable's name to itself. Variables lie side by side on
/// the GPU, so an address alone cannot tell an overrun of one from a valid use of the next.
///
/// The analysis ignores control flow: a register is in the result only if every instruction that
/// sets the register agrees on the variable.
VariablesByName address_origins(const Function& function, const VariablesByName& variables);

}  // namespace warpdiff::detail::inline core::ptx
