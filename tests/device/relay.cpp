// A stand-in for ssh: `relay CUT_FILE COMMAND...` runs the command behind two pipes. If CUT_FILE
// exists when the client sends, the relay removes it, passes back as many more bytes as the file
// says, and then drops the link.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <limits>
#include <thread>

namespace {

/// The exit status that ssh gives for a failed link.
constexpr int link_failure = 255;

std::atomic<long> bytes_left = std::numeric_limits<long>::max();

/// Copies what one read gives, or as much of it as `admit` allows.
template <class Admit>
void forward(int from, int to, const Admit& admit) {
  std::array<char, 4096> block{};
  const long count = ::read(from, block.data(), block.size());
  if (count <= 0 || ::write(to, block.data(), admit(count)) != count) {
    ::_exit(link_failure);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  std::array<int, 2> up{};
  std::array<int, 2> down{};
  if (::pipe2(up.data(), O_CLOEXEC) != 0 || ::pipe2(down.data(), O_CLOEXEC) != 0) {
    return link_failure;
  }
  if (::fork() == 0) {
    ::dup2(up[0], STDIN_FILENO);
    ::dup2(down[1], STDOUT_FILENO);
    ::execvp(arguments[2], arguments + 2);
    ::_exit(link_failure);
  }
  ::close(down[1]);

  const auto look_for_cut = [&](long count) {
    if (long bytes = 0; std::ifstream(arguments[1]) >> bytes && std::remove(arguments[1]) == 0) {
      bytes_left = bytes;
    }
    return count;
  };
  std::thread([&] {
    while (true) {
      forward(STDIN_FILENO, up[1], look_for_cut);
    }
  }).detach();
  while (true) {
    forward(down[0], STDOUT_FILENO,
            [](long count) { return std::min(count, bytes_left.fetch_sub(count)); });
  }
}
