#pragma once

#include <string_view>

namespace warpdiff::detail::inline core {

/// Whether a source file belongs to the system, the CUDA toolkit, warpdiff or a known GPU library.
/// Reports pass over such files to name the user's own line.
bool is_library_file(std::string_view path);

}  // namespace warpdiff::detail::inline core
