#pragma once

// Reads the outputs of the compile step's three passes, to learn what the harness needs at run
// time: which function is which kernel in each output, how parameters and buffer elements are laid
// out (from g++'s DWARF), which variables exist, and what ptxas allotted to each kernel.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/model/image.hpp"

namespace warpdiff::detail::tools {

/// The outputs of the compile step's three passes, for one architecture.
struct PassOutputs {
  /// The host program's object file, with debug information.
  std::filesystem::path host_object;
  /// The linked emulator image, with debug information.
  std::filesystem::path emulator_image;
  std::string ptx;
  /// What `ptxas -v` printed, by the architecture that it assembled for.
  std::map<int, std::string> ptxas_logs;
  /// The user's options that affect ptxas. They are part of each kernel's code hash.
  std::string ptxas_options;
};

/// Fills in the build's kernels, variables, elements and functions. Throws Error for a file that
/// cannot be read.
void read_debug_info(const PassOutputs& outputs, Build& build);

/// The element types of the Buffers that an object of an nvcc build makes.
std::vector<ElementDescription> read_element_types(const std::filesystem::path& host_object);

/// The host program's copy of a device variable. Host code names the variable by the copy's
/// address.
struct HostCopy {
  std::string symbol;
  bool is_local = false;
  std::size_t size = 0;
  /// `name`, `gpu_symbol` and `holds_addresses` mean the same as in Variable.
  std::string name;
  std::string gpu_symbol;
  bool holds_addresses = false;
  bool is_managed = false;
  bool is_const = false;
};

std::vector<HostCopy> find_host_copies(const std::filesystem::path& host_object,
                                       const std::string& ptx);

}  // namespace warpdiff::detail::tools
