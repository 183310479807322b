#pragma once

#include <set>
#include <vector>

#include "core/model/image.hpp"
#include "tools/compile/rewrite/edits.hpp"
#include "tools/compile/rewrite/unit.hpp"

namespace warpdiff::detail {

/// The subscripts in the user's device functions, placed as they are once `edits` are applied.
std::vector<Subscript> find_subscripts(const Unit& unit, const std::set<TokenIndex>& shared_uses,
                                       const Edits& edits);

}  // namespace warpdiff::detail
