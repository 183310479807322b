#pragma once

#include <span>
#include <vector>

#include "core/findings/diagnostic.hpp"

#include "core/model/image.hpp"

namespace warpdiff::detail {

/// One finding for each type that the host and the device lay out differently.
std::vector<Diagnostic> check_layouts(std::span<const LayoutConflict> conflicts);

}  // namespace warpdiff::detail
