#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/image.hpp"
#include "tools/compile/task.hpp"

namespace warpdiff::detail {

struct GpuCode {
  std::string ptx;
  /// Empty for relocatable device code.
  Recipe recipe;
  /// For the user to read.
  std::string warnings;
};

struct MachineCode {
  std::vector<Cubin> cubins;
  /// What `ptxas -v` printed, by Cubin::architecture.
  std::map<int, std::string> ptxas_logs;
  std::string warnings;
};

// These throw ToolFailure with nvcc's errors.

/// Compiles the device side of the source with nvcc.
GpuCode compile_for_gpu(const Task& task, const Architecture& architecture);
/// Assembles a whole program.
MachineCode assemble_for_gpu(const Task& task, const Architecture& architecture,
                             const std::string& ptx);

/// Appends one architecture's warnings, unless another gave the same.
void add_warnings(const std::string& more, std::string& warnings);

}  // namespace warpdiff::detail
