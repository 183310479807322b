#pragma once

#include "core/model/layout.hpp"
#include "tools/debug_info/type.hpp"

namespace warpdiff::detail {

/// An array that would take more fields than this is described as one run.
inline constexpr std::size_t max_array_fields = 16384;

/// The type's scalars, in rising order of offset.
Layout flatten(const Type& type);

/// The innermost element if the type is an array, else the type itself.
const Type& innermost_element(const Type& type);

/// False if the debug information only declares the type, or a part of it.
bool is_fully_known(const Type& type);

}  // namespace warpdiff::detail
