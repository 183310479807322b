#pragma once

#include <vector>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::ptx {

/// Of the type that stands among the tokens, such as `.v4 .f32`; 0 if none does.
std::size_t type_size(Tokens specifiers);

/// Whether the token is .global, .shared, .reg or another place where variables lie.
bool is_state_space(const Token& token);

/// The variables of a declaration such as `.global .align 4 .b8 table[16] = {1, 2}`. There must be
/// at least one token. Throws Error if they declare nothing.
std::vector<Variable> parse_declaration(Tokens declaration);

}  // namespace warpdiff::detail::ptx
