#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {

/// The functions and variables that a kernel uses, directly or indirectly, in order of first use.
struct Reach {
  /// The kernel itself comes first.
  std::vector<const Function*> functions;
  std::vector<const Variable*> variables;
  /// The code of those functions and variables, with symbols replaced by numbers and with no source
  /// positions. The text does not depend on the file's path or on its other kernels.
  std::string canonical_text;
};

Reach reach_of(const Module& module, const Function& entry);

/// The operand tokens whose only purpose is to give a failed `assert` its file, line and function.
std::unordered_set<const Token*> assert_places(const Function& function);

}  // namespace warpdiff::detail::inline core::ptx
