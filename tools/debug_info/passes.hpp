#pragma once

#include <map>
#include <string>

#include "core/ptx/module.hpp"
#include "tools/debug_info/program.hpp"
#include "tools/debug_info/ptxas_log.hpp"

namespace warpdiff::detail {

/// The outputs of the three passes, opened for reading.
struct Passes {
  Program host;
  Program emulator;
  ptx::Module gpu;
  /// By the architecture that ptxas assembled for.
  std::map<int, ResourceTable> resources;
  std::string ptxas_options;
};

}  // namespace warpdiff::detail
