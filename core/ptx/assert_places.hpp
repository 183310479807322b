#pragma once

#include <unordered_set>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::ptx {

/// The operands that serve only to tell a failed `assert` its file, line and function. A value
/// that anything else uses too is not among them.
std::unordered_set<const Token*> assert_places(const Function& function);

}  // namespace warpdiff::detail::ptx
