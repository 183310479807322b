#pragma once

#include <vector>

#include "core/model/image.hpp"
#include "tools/debug_info/type.hpp"

namespace warpdiff::detail {

/// Adds, each under its pointee_name(), the types that a type leads to by any chain of pointers.
/// They give an element type to memory that was allocated without one.
void describe_pointees(const Type& holder, std::vector<ElementDescription>& elements);

}  // namespace warpdiff::detail
