#pragma once

#include <spawn.h>
#include <unistd.h>

#include <filesystem>

#include "core/os/process.hpp"

namespace warpdiff::detail {

/// Starts a child process, which inherits all that is not set here. Calls throw std::system_error.
class Spawner {
 public:
  Spawner();
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  void enter(const std::filesystem::path& folder);
  void connect(int standard_stream, int descriptor);
  /// It comes after connect().
  void close_all_but_standard_streams();

  /// A program's name without a slash is looked for on the PATH.
  [[nodiscard]] pid_t start(Arguments command, char* const* variables = environ) const;

 private:
  posix_spawn_file_actions_t actions_{};
};

}  // namespace warpdiff::detail
