#pragma once

#include <string>
#include <string_view>

#include "core/ptx/reach.hpp"

namespace warpdiff::detail {

/// Kernel::code_hash: 32 hex digits.
std::string code_hash(const ptx::Reach& reach, std::string_view ptxas_options);

}  // namespace warpdiff::detail
