#include "core/os/standard_error.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <semaphore>

#include "core/os/files.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Sends stderr elsewhere while it lives.
class RedirectedErrors {
 public:
  explicit RedirectedErrors(int target) : original_(::dup(STDERR_FILENO)) {
    ::dup2(target, STDERR_FILENO);
  }
  ~RedirectedErrors() { ::dup2(original_.get(), STDERR_FILENO); }

 private:
  FileDescriptor original_;
};

TEST(Progress, PaintsOnATerminalOnlyAndErasesItself) {
  ::setenv("TERM", "xterm", 1);
  const FileDescriptor screen(::posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_EQ(::unlockpt(screen.get()), 0);
  {
    const FileDescriptor nowhere(::open("/dev/null", O_WRONLY));
    const FileDescriptor terminal(::open(::ptsname(screen.get()), O_WRONLY | O_NOCTTY));
    const RedirectedErrors hidden(nowhere.get());
    const Progress unseen([] { return "unseen"; });
    const RedirectedErrors shown(terminal.get());
    std::counting_semaphore<> paints(0);
    const Progress seen([&] {
      paints.release();
      return std::string(100, 'x');
    });
    paints.acquire();
    paints.acquire();
  }
  std::string painted;
  std::array<char, 256> bytes{};
  for (ssize_t count = 0; (count = ::read(screen.get(), bytes.data(), bytes.size())) > 0;) {
    painted.append(bytes.data(), count);
  }
  EXPECT_THAT(painted, testing::StartsWith("\rwarpdiff: " + std::string(69, 'x') + "\x1b[K\r"));
  EXPECT_THAT(painted, testing::EndsWith("\r\r\x1b[K\r"));
  EXPECT_THAT(painted, testing::Not(testing::HasSubstr("unseen")));
}

}  // namespace
}  // namespace warpdiff::detail::harness
