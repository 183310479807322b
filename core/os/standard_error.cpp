#include "core/os/standard_error.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <string_view>
#include <utility>

namespace warpdiff::detail::inline core {
namespace {

constexpr std::chrono::milliseconds first_paint{1000};
constexpr std::chrono::milliseconds next_paint{200};

std::size_t terminal_columns() {
  constexpr std::size_t usual_columns = 80;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col
                                                                          : usual_columns;
}

/// The terminal's last line, which has one part for each Progress that is being shown.
struct StatusLine {
  std::mutex mutex;
  std::list<std::string> parts;

  /// Cuts the text to the terminal's width, because a wrapped line could not be erased. Leaves the
  /// cursor at the start of the line, so that other output overwrites the text.
  void paint() const {
    std::string text;
    for (const std::string& part : parts) {
      text += (text.empty() ? "warpdiff: " : "; ") + part;
    }
    text = "\r" + text.substr(0, terminal_columns() - 1) + "\x1b[K\r";
    static_cast<void>(std::fputs(text.c_str(), stderr));
  }
};

void paint_until_stopped(const std::stop_token& stop,
                         const std::function<std::string()>& describe) {
  // The line is never destroyed, because the program may exit while this thread still paints.
  static auto& line = *new StatusLine;
  std::condition_variable_any timer;
  std::unique_lock lock(line.mutex);
  const auto stops_within = [&](std::chrono::milliseconds time) {
    return timer.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
  };
  if (stops_within(first_paint)) {
    return;
  }
  const auto part = line.parts.emplace(line.parts.end());
  do {
    *part = describe();
    line.paint();
  } while (!stops_within(next_paint));
  line.parts.erase(part);
  line.paint();
}

}  // namespace

bool has_terminal() {
  const char* type = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

Progress::Progress(std::function<std::string()> describe) {
  if (has_terminal()) {
    painter_ = std::jthread(paint_until_stopped, std::move(describe));
  }
}

}  // namespace warpdiff::detail::inline core
