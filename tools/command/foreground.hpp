#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/os/process.hpp"

namespace warpdiff::detail::tools {

struct Ending {
  /// Nothing on success, or else a phrase that says how the program ended.
  std::optional<std::string> failure;
  /// It failed after a Ctrl-C.
  bool was_interrupted = false;
};

/// Runs a program on this process's standard streams, with `variables` added to its environment,
/// and calls `on_tick` each second. Ctrl-C and SIGTERM end only the program, and the program is
/// killed if this process dies. Throws Error if there is no such program.
Ending run_in_foreground(
    Arguments command, const std::map<std::string, std::string>& variables,
    const std::function<void()>& on_tick = [] {});

}  // namespace warpdiff::detail::tools
