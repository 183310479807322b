#include "core/os/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "core/os/file_descriptor.hpp"
#include "core/os/spawner.hpp"

namespace warpdiff::detail {
namespace {

struct Finished {
  /// As waitpid gave it.
  int status = 0;
  std::string output;
};

Finished run_to_end(const Arguments& command, const std::filesystem::path& folder) {
  std::array<int, 2> ends{};
  // Closed on exec, or other threads' children would hold the pipe open.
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

}  // namespace warpdiff::detail
