#pragma once

#include <functional>
#include <string>
#include <thread>

namespace warpdiff::detail {

/// Once work has taken a second, tells of it on the terminal's last line until this is destroyed.
/// Work inside other work shares the line. Does nothing unless stderr is a terminal.
class Progress {
 public:
  /// `describe` gives plain text, and is called on another thread.
  explicit Progress(std::function<std::string()> describe);

 private:
  std::jthread painter_;
};

}  // namespace warpdiff::detail
