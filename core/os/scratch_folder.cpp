#include "core/os/scratch_folder.hpp"

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include <warpdiff/error.hpp>

namespace warpdiff::detail {

ScratchFolder::ScratchFolder() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "warpdiff-XXXXXX";
  if (error || ::mkdtemp(pattern.data()) == nullptr) {
    throw Error("cannot make a temporary folder: " +
                (error ? error.message() : std::generic_category().message(errno)));
  }
  path_ = std::filesystem::absolute(pattern);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace warpdiff::detail
