#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/os/process.hpp"

namespace warpdiff::detail {

/// Runs a program on this process's own standard streams, with these variables added to its
/// environment. An interrupt from the terminal, or SIGTERM, ends only the program; the program ends
/// if this process is killed.
/// Gives nothing if it succeeded, else how it ended, as a phrase. Throws Error if there is none.
std::optional<std::string> run_in_foreground(Arguments command,
                                             const std::map<std::string, std::string>& variables);

}  // namespace warpdiff::detail
