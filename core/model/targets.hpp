#pragma once

#include <warpdiff/target.hpp>

namespace warpdiff::detail::inline core {

/// The GPU whose limits apply when there is no real or recorded one: that of WARPDIFF_TARGET, else
/// the one that `warpdiff run` built for, else an H100. Throws Error for an unknown
/// WARPDIFF_TARGET.
Target default_target();

}  // namespace warpdiff::detail::inline core
