#include "core/os/file_descriptor.hpp"

#include <array>

namespace warpdiff::detail {

std::string read_to_end(const FileDescriptor& file) {
  std::string text;
  std::array<char, 4096> block{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size()));
    if (check_system(count, "read") == 0) {
      return text;
    }
    text.append(block.data(), count);
  }
}

}  // namespace warpdiff::detail
