#pragma once

#include "tests/tools/command/support.hpp"

namespace warpdiff::detail::tools {

/// Runs the command with no GPU, in a folder of its own whose name a shell would trip over.
class Command : public testing::Test {
 protected:
  Command() { std::filesystem::create_directory(folder); }

  /// `prefix` is variables, or a command that starts it.
  [[nodiscard]] Ended warpdiff(const Arguments& words, const Arguments& prefix = {}) const {
    return execute(join({{"XDG_CACHE_HOME=" + (folder / "cache").string(), "WARPDIFF_GPU=off"},
                         prefix,
                         {command},
                         words}),
                   folder);
  }

  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((folder / name).parent_path());
    write_text(folder / name, text);
  }

  std::filesystem::path command = built(COMMAND);
  ScratchFolder scratch;
  std::filesystem::path folder = scratch.path() / "it's a folder, too";
};

}  // namespace warpdiff::detail::tools
