#include "core/os/whole_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <random>
#include <stdexcept>
#include <utility>

#include "core/os/file_descriptor.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

/// A new hidden file, which is removed unless it is given a name to keep.
class TemporaryFile {
 public:
  explicit TemporaryFile(const fs::path& folder)
      : path_(folder /
              fmt::format("{}{}-{:08x}", temporary_prefix, ::getpid(), std::random_device()())),
        file_(check_system(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                           "open")) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { ::unlink(path_.c_str()); }

  void write(ByteView bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
      bytes = bytes.subspan(check_system(written, "write"));
    }
  }

  void keep_as(const fs::path& path) const {
    check_system(::fsync(file_.get()), "fsync");
    check_system(std::rename(path_.c_str(), path.c_str()), "rename");
  }

 private:
  fs::path path_;
  FileDescriptor file_;
};

}  // namespace

Bytes read_whole_file(const fs::path& path, std::size_t limit) {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  const FileDescriptor file(
      check_system(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "open"));
  struct stat status {};
  check_system(::fstat(file.get(), &status), "fstat");
  if (!S_ISREG(status.st_mode)) {
    throw std::runtime_error("it is not a plain file");
  }
  if (std::cmp_greater(status.st_size, limit)) {
    throw std::runtime_error(fmt::format("at {} bytes it is too large", status.st_size));
  }
  Bytes bytes(status.st_size);
  std::span<std::uint8_t> rest(bytes);
  while (!rest.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), rest.data(), rest.size()));
    if (check_system(count, "read") == 0) {
      throw std::runtime_error("it shrank while it was read");
    }
    rest = rest.subspan(count);
  }
  return bytes;
}

void replace_file(const fs::path& path, ByteView bytes) {
  const TemporaryFile temporary(path.parent_path());
  temporary.write(bytes);
  temporary.keep_as(path);
}

}  // namespace warpdiff::detail
