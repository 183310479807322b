#pragma once

#include <set>

#include "tools/compile/rewrite/outline.hpp"
#include "tools/compile/rewrite/source.hpp"

namespace warpdiff::detail::tools {

/// Moves every __shared__ variable to the running block's storage. The declaration becomes a
/// typedef, whose syntax is the same in all its forms, so
///
///     __shared__ float tile[16][16];
///
/// turns into
///
///     typedef float WarpdiffShared_tile[16][16];
///     static constexpr SharedVariable<WarpdiffShared_tile> warpdiff_shared_tile{"tile"};
///     auto& tile = warpdiff_shared_tile.get();
///
/// Where that reference cannot serve (at namespace scope, in a nested lambda, past a label that
/// can be jumped to), each use becomes `warpdiff_shared_tile.get()` instead.
///
/// Returns the tokens that use a __shared__ variable. Throws Error for a form it cannot rewrite.
std::set<TokenIndex> rewrite_shared_variables(const TranslationUnit& unit, Edits& edits);

}  // namespace warpdiff::detail::tools
