#include "core/os/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <system_error>

#include "core/os/files.hpp"

namespace warpdiff::detail::inline core {
namespace {

void check_spawn(int error) {
  if (error != 0) {
    throw std::system_error(error, std::generic_category());
  }
}

struct Finished {
  /// The status from waitpid.
  int status = 0;
  std::string output;
};

Finished run_to_end(const Arguments& command, const std::filesystem::path& folder) {
  std::array<int, 2> ends{};
  // Without O_CLOEXEC, the children of other threads would hold the pipe open.
  check_system(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
  const FileDescriptor read_end(ends[0]);
  FileDescriptor write_end(ends[1]);

  Spawner spawner;
  spawner.enter(folder);
  spawner.connect(STDOUT_FILENO, write_end.get());
  spawner.connect(STDERR_FILENO, write_end.get());
  const pid_t child = spawner.start(command);
  write_end = FileDescriptor();

  Finished finished{.output = read_to_end(read_end)};
  check_system(TEMP_FAILURE_RETRY(::waitpid(child, &finished.status, 0)), "waitpid");
  return finished;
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

Spawner::Spawner() {
  check_spawn(::posix_spawn_file_actions_init(&actions_));
}

Spawner::~Spawner() {
  ::posix_spawn_file_actions_destroy(&actions_);
}

void Spawner::enter(const std::filesystem::path& folder) {
  check_spawn(::posix_spawn_file_actions_addchdir_np(&actions_, folder.c_str()));
}

void Spawner::connect(int standard_stream, int descriptor) {
  check_spawn(::posix_spawn_file_actions_adddup2(&actions_, descriptor, standard_stream));
}

void Spawner::close_all_but_standard_streams() {
  check_spawn(::posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1));
}

pid_t Spawner::start(Arguments command, char* const* variables) const {
  const std::vector<char*> words = argument_pointers(command);
  pid_t child = 0;
  check_spawn(::posix_spawnp(&child, words.front(), &actions_, nullptr, words.data(), variables));
  return child;
}

std::string run_tool(const Arguments& command, const std::filesystem::path& folder) {
  Finished finished;
  try {
    finished = run_to_end(command, folder);
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot run {}: {}", command.front(), error.what()));
  }
  if (finished.status != 0) {
    const std::string ending =
        WIFSIGNALED(finished.status) ? describe_ending(finished.status) : "failed";
    throw ToolFailure(fmt::format("{} {}", command.front(), ending), std::move(finished.output));
  }
  return std::move(finished.output);
}

}  // namespace warpdiff::detail::inline core
