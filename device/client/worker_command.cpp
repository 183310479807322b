#include "device/client/worker_command.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/loaded_file.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

/// The folder of the file that holds this code: the shared library, or a program.
fs::path find_own_folder() noexcept {
  static const char anchor = 0;
  const LoadedFile file = LoadedFile::holding(address_of(&anchor)).value_or(LoadedFile{});
  std::error_code ignored;
  return fs::canonical(file.path, ignored).parent_path();
}

/// Found at load time: the loader's path may be relative, and a test may change directory.
const fs::path& own_folder() {
  // Never destroyed: a launch may come from a static destructor.
  static const fs::path& folder = *new fs::path(find_own_folder());
  return folder;
}
[[maybe_unused]] const fs::path& folder_at_load_time = own_folder();

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  ShellWords split = split_as_shell(command);
  if (split.has_open_quote) {
    throw Error(fmt::format("warpdiff: WARPDIFF_WORKER leaves a quote open: {}", command));
  }
  return std::move(split.words);
}

std::vector<std::string> installed_worker() {
  const fs::path worker = own_folder().parent_path() / "bin/warpdiff-worker";
  std::error_code ignored;
  if (worker.is_absolute() && fs::exists(worker, ignored)) {
    return {worker.string()};
  }
  return {};
}

std::vector<std::string> default_worker_command() {
  const char* setting = std::getenv("WARPDIFF_WORKER");
  std::vector<std::string> command = split_command(setting != nullptr ? setting : "");
  return command.empty() ? installed_worker() : command;
}

}  // namespace warpdiff::detail
