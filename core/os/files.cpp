#include "core/os/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <system_error>

#include <warpdiff/error.hpp>

#include "core/os/file_descriptor.hpp"

namespace warpdiff::detail {
namespace {

[[noreturn]] void throw_file_error(std::string_view verb, const std::filesystem::path& path,
                                   std::error_code cause) {
  throw Error(fmt::format("cannot {} {}: {}", verb, path.string(), cause.message()));
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  try {
    const FileDescriptor file(check_system(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open"));
    return read_to_end(file);
  } catch (const std::system_error& error) {
    throw_file_error("read", path, error.code());
  }
}

Bytes read_bytes(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  return {text.begin(), text.end()};
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) {
    throw_file_error("write", path, {errno, std::generic_category()});
  }
}

void write_bytes(const std::filesystem::path& path, ByteView bytes) {
  write_text(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string file_name_for(std::string_view text) {
  constexpr std::size_t longest_name = 160;
  std::string name;
  for (const char character : text.substr(0, longest_name)) {
    const bool is_word =
        static_cast<unsigned char>(character) < 0x80 && std::isalnum(character) != 0;
    const bool is_inner = !name.empty() && (character == '.' || character == '-');
    name += is_word || is_inner ? character : '_';
  }
  return name.empty() ? "_" : name;
}

std::vector<std::string> split_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) {
    text.remove_prefix(byte_order_mark.size());
  }
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    const std::size_t ending = text.substr(line.size()).starts_with("\r\n") ? 2 : 1;
    text.remove_prefix(std::min(line.size() + ending, text.size()));
    lines.emplace_back(line);
  }
  return lines;
}

}  // namespace warpdiff::detail
