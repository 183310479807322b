#pragma once

#include <string>

#include "core/os/files.hpp"

namespace warpdiff::detail {

/// Takes over standard output, where the driver writes what kernels print, and silences standard
/// error, where it writes a line for every thread whose assert failed.
class CapturedOutput {
 public:
  CapturedOutput();

  /// What was printed since the last call, cut off after 1 MiB.
  std::string take();

 private:
  FileDescriptor file_;
};

}  // namespace warpdiff::detail
