#pragma once

// Command lines and child processes.

#include <spawn.h>
#include <unistd.h>

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::inline core {

/// The words of a command line, or of a part of one.
using Arguments = std::vector<std::string>;

Arguments join(std::initializer_list<Arguments> parts);

struct ShellWords {
  Arguments words;
  /// True if the text ended inside quotes. The last word then runs to the end of the text.
  bool has_open_quote = false;
};

/// Splits text at white space as a shell does, but expands nothing. Quotes of either kind, and a
/// backslash outside single quotes, keep text in one word.
ShellWords split_as_shell(std::string_view text);

/// Returns the null-terminated array that exec takes. The pointers point into `words`.
std::vector<char*> argument_pointers(Arguments& words);

/// Turns a status from waitpid into a phrase such as "was killed by signal 9".
std::string describe_ending(int status);

/// Starts a child process with posix_spawn. The child inherits everything that is not set here.
/// All member functions throw std::system_error.
class Spawner {
 public:
  Spawner();
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  /// Sets the child's working directory.
  void enter(const std::filesystem::path& folder);
  /// Makes `descriptor` the child's standard input, output or error.
  void connect(int standard_stream, int descriptor);
  /// Call this after connect(), whose descriptors it closes too.
  void close_all_but_standard_streams();

  /// A program's name without a slash is looked for on the PATH.
  [[nodiscard]] pid_t start(Arguments command, char* const* variables = environ) const;

 private:
  posix_spawn_file_actions_t actions_{};
};

/// The exception for a program that ran and failed.
class ToolFailure : public Error {
 public:
  ToolFailure(const std::string& message, std::string output)
      : Error(message), output_(std::move(output)) {}

  /// Everything that the program printed.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  std::string output_;
};

/// Runs a program in `folder`, with no shell, and returns what it printed on stdout and stderr.
/// Throws ToolFailure if the program fails, and Error if it cannot be started.
std::string run_tool(const Arguments& command, const std::filesystem::path& folder);

}  // namespace warpdiff::detail::inline core
