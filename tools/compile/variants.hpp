#pragma once

#include <vector>

#include "core/model/image.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail {

/// The builds that each undo one thing which these nvcc options do, the narrowest change first.
std::vector<Variant> variants_of(const Arguments& nvcc_options);

}  // namespace warpdiff::detail
