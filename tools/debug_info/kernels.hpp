#pragma once

#include <vector>

#include "core/model/image.hpp"
#include "tools/debug_info/passes.hpp"

namespace warpdiff::detail {

/// One Kernel for each of the host program's `kernels`. Those that cannot run have a problem.
/// Kernel::variables are indices into `variables`.
std::vector<Kernel> describe_kernels(Passes& passes, const std::vector<MarkedFunction>& kernels,
                                     const std::vector<Variable>& variables);

}  // namespace warpdiff::detail
