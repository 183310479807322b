#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::ptx {

/// All that an entry names, directly or through functions and initialisers, in order of first use.
struct Reach {
  /// The entry is the first.
  std::vector<const Function*> functions;
  std::vector<const Variable*> variables;
  /// The text of it all, with symbols numbered in order of first use and with no places in the
  /// source. It is the same wherever the file lies and whatever else the file holds.
  std::string canonical_text;
};

Reach reach_of(const Module& module, const Function& entry);

/// The operands that serve only to tell a failed `assert` its file, line and function. A value
/// that anything else uses too is not among them.
std::unordered_set<const Token*> assert_places(const Function& function);

}  // namespace warpdiff::detail::ptx
