#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <warpdiff/error.hpp>

namespace warpdiff::detail {

/// A program and its arguments, or some of them.
using Arguments = std::vector<std::string>;

Arguments join(std::initializer_list<Arguments> parts);

/// The words as exec takes them, ended by a null pointer.
std::vector<char*> argument_pointers(Arguments& words);

/// A status from waitpid, as a phrase: "was killed by signal 9".
std::string describe_ending(int status);

/// A program ran and failed.
class ToolFailure : public Error {
 public:
  ToolFailure(const std::string& message, std::string output)
      : Error(message), output_(std::move(output)) {}

  /// What it printed.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  std::string output_;
};

/// Runs a program in `folder`, with no shell, and returns what it printed on both its streams.
/// Throws ToolFailure, or Error if the program cannot be started.
std::string run_tool(const Arguments& command, const std::filesystem::path& folder);

}  // namespace warpdiff::detail
