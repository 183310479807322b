#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <thread>

namespace warpdiff::detail::inline core {

/// Unlike fmt::print, this never throws, so a closed or full stderr cannot change a verdict.
inline void print_to_stderr(const std::string& text) {
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

/// Whether stderr is a terminal whose last line can be redrawn.
bool has_terminal();

/// Shows a status on the terminal's last line, from one second after construction until
/// destruction. Nested Progress objects share the line. Does nothing unless stderr is a terminal.
class Progress {
 public:
  /// `describe` returns the status as plain text, and is called on another thread.
  explicit Progress(std::function<std::string()> describe);

 private:
  std::jthread painter_;
};

}  // namespace warpdiff::detail::inline core
