#include "core/os/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <stdexcept>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"

namespace warpdiff::detail::inline core {
namespace {

namespace fs = std::filesystem;

FileDescriptor open_file(const fs::path& path, int flags) {
  return FileDescriptor(check_system(::open(path.c_str(), flags | O_CLOEXEC, 0666), "open"));
}

struct stat file_status(const FileDescriptor& file) {
  struct stat status {};
  check_system(::fstat(file.get(), &status), "fstat");
  return status;
}

/// Reads `size` bytes, or fewer if the file ends first. Returns the number that were read.
std::size_t read_up_to(const FileDescriptor& file, void* start, std::size_t size) {
  std::size_t filled = 0;
  for (ssize_t count = 1; filled < size && count > 0; filled += count) {
    char* const next = static_cast<char*>(start) + filled;
    count = check_system(TEMP_FAILURE_RETRY(::read(file.get(), next, size - filled)), "read");
  }
  return filled;
}

/// Reads to the end of the file, into a std::string or Bytes.
template <class Container>
Container read_all(const FileDescriptor& file) {
  // The size is only a first guess: pipes and the files in /proc report 0.
  constexpr std::size_t spare_bytes = 4096;
  Container bytes(file_status(file).st_size + spare_bytes, 0);
  std::size_t filled = read_up_to(file, bytes.data(), bytes.size());
  while (filled == bytes.size()) {
    bytes.resize(2 * filled);
    filled += read_up_to(file, &bytes[filled], filled);
  }
  bytes.resize(filled);
  return bytes;
}

template <class Container>
Container read_file(const fs::path& path) {
  try {
    return read_all<Container>(open_file(path, O_RDONLY));
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
  }
}

}  // namespace

std::string read_to_end(const FileDescriptor& file) {
  return read_all<std::string>(file);
}

void write_all(const FileDescriptor& file, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
    bytes = bytes.subspan(check_system(written, "write"));
  }
}

std::string read_text(const fs::path& path) {
  return read_file<std::string>(path);
}

Bytes read_bytes(const fs::path& path) {
  return read_file<Bytes>(path);
}

void write_text(const fs::path& path, std::string_view text) {
  write_bytes(path, {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
}

void write_bytes(const fs::path& path, ByteView bytes) {
  try {
    const FileDescriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    write_all(file, bytes);
    // A network file system may report a failed write only when a descriptor is closed.
    check_system(::close(check_system(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0), "fcntl")), "close");
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot write {}: {}", path.string(), error.code().message()));
  }
}

Bytes read_plain_file(const fs::path& path, std::size_t limit) {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  const FileDescriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
  const struct stat status = file_status(file);
  if (!S_ISREG(status.st_mode)) {
    throw std::runtime_error("it is not a plain file");
  }
  if (std::cmp_greater(status.st_size, limit)) {
    throw std::runtime_error(fmt::format("at {} bytes it is too large", status.st_size));
  }
  Bytes bytes(status.st_size);
  if (read_up_to(file, bytes.data(), bytes.size()) < bytes.size()) {
    throw std::runtime_error("it shrank while it was read");
  }
  return bytes;
}

void replace_file(const fs::path& path, ByteView bytes) {
  const fs::path temporary = path.parent_path() / fmt::format("{}{}-{:08x}", temporary_prefix,
                                                              ::getpid(), std::random_device()());
  const FileDescriptor file = open_file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  try {
    write_all(file, bytes);
    check_system(::fsync(file.get()), "fsync");
    check_system(std::rename(temporary.c_str(), path.c_str()), "rename");
  } catch (const std::system_error&) {
    ::unlink(temporary.c_str());
    throw;
  }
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

std::vector<std::string> read_source_lines(const std::filesystem::path& path) {
  constexpr std::size_t largest_source_bytes = std::size_t{64} << 20;
  try {
    const fs::path copy = environment("WARPDIFF_SOURCES") + path.string();
    const Bytes text =
        read_plain_file(path.is_absolute() && fs::exists(copy) ? copy : path, largest_source_bytes);
    return split_lines(std::string(text.begin(), text.end()));
  } catch (const std::runtime_error&) {
    return {};
  }
}

ScratchFolder::ScratchFolder() {
  std::error_code error;
  std::string pattern = fs::temp_directory_path(error) / "warpdiff-XXXXXX";
  if (error || ::mkdtemp(pattern.data()) == nullptr) {
    throw Error("cannot make a temporary folder: " +
                (error ? error.message() : std::generic_category().message(errno)));
  }
  path_ = fs::absolute(pattern);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace warpdiff::detail::inline core
