#pragma once

#include <string>

#include "core/os/process.hpp"
#include "tools/command/exit_status.hpp"

namespace warpdiff::detail {

/// What `warpdiff run` was asked for. Text that is empty was not given.
struct RunRequest {
  /// Sources and nvcc's options.
  Arguments build;
  Arguments program_arguments;
  Arguments kernels;
  std::string max_launches;
  std::string emulator;
  bool debug = false;
  /// The whole command line, for the report to say how it is replayed.
  Arguments command_line;
};

/// Builds the program, runs it with every launch checked, and prints the report.
ExitStatus run_program(const RunRequest& request);

}  // namespace warpdiff::detail
