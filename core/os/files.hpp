#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/contents.hpp"

// These throw Error, with the path and the cause.

namespace warpdiff::detail {

std::string read_text(const std::filesystem::path& path);
Bytes read_bytes(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, std::string_view text);
void write_bytes(const std::filesystem::path& path, ByteView bytes);

/// A short name for a file, from any text: it has no folder in it, and is not hidden or an option.
std::string file_name_for(std::string_view text);

/// Without their line breaks (LF, CRLF or CR), and without a byte order mark.
std::vector<std::string> split_lines(std::string_view text);

}  // namespace warpdiff::detail
