#pragma once

#include <string>
#include <string_view>

namespace warpdiff::detail {

/// Takes GCC's assembly for an emulator image, and makes its calls of the emulator cheaper, in two
/// ways that GCC has no flag for. They go straight through the GOT, as -fno-plt would do but for
/// -mindirect-branch. And a kernel does not report its own entry and exit.
std::string shorten_hook_calls(std::string_view assembly);

}  // namespace warpdiff::detail
