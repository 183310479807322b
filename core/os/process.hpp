#pragma once

// Command lines and child processes.

#include <unistd.h>

#include <filesystem>
#include <initializer_list>
#include <map>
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

/// This process's variables, each as NAME=value.
Arguments own_environment();
/// The same, with one variable set.
Arguments with_variable(const std::string& name, const std::string& value);

/// How a child process differs from its parent.
struct ChildSetup {
  /// The working directory. If it is empty, the parent's is kept.
  std::filesystem::path folder;
  /// For each standard stream that is redirected, the parent's descriptor that it becomes.
  std::map<int, int> streams;
  /// True if the child is to inherit no descriptors except the standard streams.
  bool closes_other_files = false;
  char* const* variables = environ;
};

/// Starts a program. A name without a slash is looked for on the PATH. Throws std::system_error.
pid_t start_process(Arguments command, const ChildSetup& setup);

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
/// Unless the folder is ".", the program's temporary files go there too, so that a program that is
/// killed leaves none elsewhere.
/// Throws ToolFailure if the program fails, and Error if it cannot be started.
std::string run_tool(const Arguments& command, const std::filesystem::path& folder);

}  // namespace warpdiff::detail::inline core
