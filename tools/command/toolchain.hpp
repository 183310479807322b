#pragma once

// Finds the compilers, and warpdiff's own files, on the machine where the command runs. If one is
// missing or unsuitable, these functions throw an Error that says how to mend it.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace warpdiff::detail::tools {

/// The absolute path of a program, if it exists. A name without a slash is looked for on the PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct Toolkit {
  std::filesystem::path nvcc;
  /// A version such as "13.0.88".
  std::string version;
  std::vector<std::string> include_folders;
  std::vector<std::string> library_folders;
};

struct HostCompiler {
  std::filesystem::path cxx;
  /// A version such as "12.2.0".
  std::string version;
  std::filesystem::path objcopy;
};

/// `option` is nvcc's -ccbin: a program, or a folder that holds g++. If it is empty, the compiler
/// is the one that nvcc's variables name, or else the PATH's g++.
HostCompiler find_host_compiler(const std::string& option);

/// Looks for nvcc on the PATH and in CUDA_HOME. Falls back on the nvcc that built warpdiff, and
/// then on /usr/local/cuda.
Toolkit find_toolkit(const HostCompiler& host);

/// Where the rest of warpdiff is: in this command's installation prefix, or in its build tree.
struct Installation {
  std::filesystem::path command;
  std::filesystem::path library;
  /// The folder that holds warpdiff/warpdiff.hpp.
  std::filesystem::path public_includes;
  /// The folder that holds emu/source/cuda and device/worker.
  std::filesystem::path support;
};

/// Throws Error if a file of the installation is missing.
Installation find_installation();

}  // namespace warpdiff::detail::tools
