#include "tools/command/installation.hpp"

#include <fmt/core.h>

#include <warpdiff/error.hpp>

namespace warpdiff::detail {

namespace fs = std::filesystem;

Installation find_installation() {
  const fs::path command = fs::canonical("/proc/self/exe");
  const fs::path prefix = command.parent_path().parent_path();
  std::error_code ignored;
  const bool is_build_tree = fs::equivalent(prefix, WARPDIFF_BUILD_PREFIX, ignored);
  const fs::path source = WARPDIFF_SOURCE_FOLDER;
  Installation found{.command = command,
                     .library = prefix / "lib/libwarpdiff.so",
                     .public_includes = (is_build_tree ? source : prefix) / "include",
                     .support = is_build_tree ? source : prefix / "share/warpdiff"};
  for (const fs::path& part :
       {found.library, found.public_includes / "warpdiff", found.support / "emu/source/cuda"}) {
    if (!fs::exists(part)) {
      throw Error(
          fmt::format("{} is missing; install warpdiff again, and move its prefix only as a whole",
                      part.string()));
    }
  }
  return found;
}

}  // namespace warpdiff::detail
