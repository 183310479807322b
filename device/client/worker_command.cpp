#include "device/client/worker_command.hpp"

#include <fmt/core.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "core/os/loaded_file.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail {
namespace {

namespace fs = std::filesystem;

/// The real path of the file that holds this code: the shared library, or a program. An array has
/// no destructor, so the path stays valid for a launch from a static destructor.
const char* own_file() noexcept {
  static const auto path = [] {
    static const char anchor = 0;
    const LoadedFile file = LoadedFile::holding(address_of(&anchor)).value_or(LoadedFile{});
    std::array<char, PATH_MAX> real{};
    return ::realpath(file.path.c_str(), real.data()) != nullptr ? real : decltype(real){};
  }();
  return path.data();
}
/// Resolves the path at load time: it may be relative, and a test may change directory.
[[maybe_unused]] const char* const file_at_load_time = own_file();

}  // namespace

std::vector<std::string> installed_worker() {
  const fs::path worker = fs::path(own_file()).parent_path().parent_path() / "bin/warpdiff-worker";
  std::error_code ignored;
  if (worker.is_absolute() && fs::exists(worker, ignored)) {
    return {worker.string()};
  }
  return {};
}

std::vector<std::string> default_worker_command() {
  const std::string setting = environment("WARPDIFF_WORKER");
  const ShellWords command = split_as_shell(setting);
  if (command.has_open_quote) {
    throw Error(fmt::format("warpdiff: WARPDIFF_WORKER leaves a quote open: {}", setting));
  }
  return command.words.empty() ? installed_worker() : command.words;
}

}  // namespace warpdiff::detail
