#pragma once

// Reading and writing files, and owners for file descriptors and temporary folders.

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core {

/// Returns the result of a system call, or throws std::system_error if the call failed.
template <class Result>
Result check_system(Result result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

/// Owns a file descriptor, and closes it on destruction. A negative value means no descriptor.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor() {
    if (descriptor_ >= 0) {
      ::close(descriptor_);
    }
  }

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

/// Reads until the end of the file. A pipe ends when every writer has closed it. Throws
/// std::system_error.
std::string read_to_end(const FileDescriptor& file);
/// Writes all of the bytes, however many system calls that takes. Throws std::system_error.
void write_all(const FileDescriptor& file, ByteView bytes);

// These four functions throw an Error that names the path and the cause.
std::string read_text(const std::filesystem::path& path);
Bytes read_bytes(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, std::string_view text);
void write_bytes(const std::filesystem::path& path, ByteView bytes);

/// Reads a file that was found in a folder, and so may be a pipe, a device or huge. Unless it is a
/// regular file of at most `limit` bytes, throws a std::runtime_error that gives only the cause.
Bytes read_plain_file(const std::filesystem::path& path, std::size_t limit);

/// Writes a file atomically: a reader sees all of the old file or all of the new, even after a
/// crash or a full disk. Throws std::system_error.
void replace_file(const std::filesystem::path& path, ByteView bytes);
/// The prefix of replace_file()'s temporary files, which a killed process leaves behind.
inline constexpr const char* temporary_prefix = ".writing-";

/// Makes a short, safe file name from any text. It has no slash, and no leading `.` or `-`.
std::string file_name_for(std::string_view text);

/// Splits text into lines, and drops the line breaks (LF, CRLF or CR) and any byte order mark.
std::vector<std::string> split_lines(std::string_view text);

/// The lines of a source file that debug information names. Empty if it cannot be read.
std::vector<std::string> read_source_lines(const std::filesystem::path& path);

/// A new temporary folder, which the destructor removes with all of its contents.
class ScratchFolder {
 public:
  /// Throws Error if the folder cannot be made.
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace warpdiff::detail::inline core
