#pragma once

#include "core/model/image.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail {

/// How the emulator image is compiled. The user's own optimisation and sanitizer flags never apply.
Arguments image_flags(BuildMode mode, int gcc_major_version);

}  // namespace warpdiff::detail
