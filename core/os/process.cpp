#include "core/os/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <memory>
#include <system_error>

#include "core/os/files.hpp"

namespace warpdiff::detail::inline core {
namespace {

void check_spawn(int error) {
  if (error != 0) {
    throw std::system_error(error, std::generic_category());
  }
}

}  // namespace

Arguments join(std::initializer_list<Arguments> parts) {
  Arguments joined;
  for (const Arguments& part : parts) {
    joined.insert(joined.end(), part.begin(), part.end());
  }
  return joined;
}

ShellWords split_as_shell(std::string_view text) {
  Arguments words;
  bool in_word = false;
  char quote = '\0';
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char c = text[index];
    if (quote == '\0' && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) {
      words.emplace_back();
    }
    if (c == '\\' && quote != '\'' && index + 1 < text.size()) {
      words.back() += text[++index];
    } else if (c == quote) {
      quote = '\0';
    } else if (quote == '\0' && (c == '"' || c == '\'')) {
      quote = c;
    } else {
      words.back() += c;
    }
  }
  return {std::move(words), quote != '\0'};
}

std::vector<char*> argument_pointers(Arguments& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::string describe_ending(int status) {
  return WIFSIGNALED(status) ? fmt::format("was killed by signal {}", WTERMSIG(status))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

pid_t start_process(Arguments command, const ChildSetup& setup) {
  using Actions = posix_spawn_file_actions_t;
  Actions actions{};
  check_spawn(::posix_spawn_file_actions_init(&actions));
  const std::unique_ptr<Actions, int (*)(Actions*)> owner(&actions,
                                                          ::posix_spawn_file_actions_destroy);
  if (!setup.folder.empty()) {
    check_spawn(::posix_spawn_file_actions_addchdir_np(&actions, setup.folder.c_str()));
  }
  for (const auto& [stream, descriptor] : setup.streams) {
    check_spawn(::posix_spawn_file_actions_adddup2(&actions, descriptor, stream));
  }
  if (setup.closes_other_files) {
    check_spawn(::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1));
  }
  const std::vector<char*> words = argument_pointers(command);
  pid_t child = 0;
  check_spawn(
      ::posix_spawnp(&child, words.front(), &actions, nullptr, words.data(), setup.variables));
  return child;
}

Arguments own_environment() {
  Arguments variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  return variables;
}

Arguments with_variable(const std::string& name, const std::string& value) {
  Arguments variables = own_environment();
  std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(name + '='); });
  return join({variables, {name + '=' + value}});
}

std::string run_tool(const Arguments& command, const std::filesystem::path& folder) {
  std::string output;
  int status = 0;
  try {
    std::array<int, 2> ends{};
    // Without O_CLOEXEC, the children of other threads would hold the pipe open.
    check_system(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
    const FileDescriptor read_end(ends[0]);
    FileDescriptor write_end(ends[1]);
    Arguments variables = folder == "." ? own_environment() : with_variable("TMPDIR", ".");
    const pid_t child =
        start_process(command, {.folder = folder,
                                .streams = {{STDOUT_FILENO, ends[1]}, {STDERR_FILENO, ends[1]}},
                                .variables = argument_pointers(variables).data()});
    write_end = FileDescriptor();
    output = read_to_end(read_end);
    check_system(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), "waitpid");
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot run {}: {}", command.front(), error.what()));
  }
  if (status != 0) {
    const std::string ending = WIFSIGNALED(status) ? describe_ending(status) : "failed";
    throw ToolFailure(fmt::format("{} {}", command.front(), ending), std::move(output));
  }
  return output;
}

}  // namespace warpdiff::detail::inline core
