#pragma once

#include <cstddef>
#include <filesystem>

#include "core/model/contents.hpp"

namespace warpdiff::detail {

/// Throws std::runtime_error unless the path is a readable plain file of at most `limit` bytes.
Bytes read_whole_file(const std::filesystem::path& path, std::size_t limit);

/// Starts the name of a file that replace_file is writing, or was when its process was killed.
inline constexpr const char* temporary_prefix = ".writing-";

/// A reader sees all of the old file or all of the new, even after a crash or a full disk.
/// Throws std::system_error.
void replace_file(const std::filesystem::path& path, ByteView bytes);

}  // namespace warpdiff::detail
