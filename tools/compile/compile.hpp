#pragma once

// The compile step. It turns one .cu file into two object files for the user's program: the host
// code, and an embedded Image that holds the kernels for the GPU and for the emulator. Three passes
// (passes.hpp) compile the source at once, and link.cpp then makes the Image from their outputs.

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compile/settings.hpp"

namespace warpdiff::detail::tools {

/// One source to compile. All paths are absolute.
struct CompileTask {
  Settings settings;
  std::filesystem::path source;
  /// The symbol of the embedded Image. Sources share one only if their device code is linked.
  std::string image_symbol;
  /// The folder for the outputs and the intermediate files. The compilers run in it.
  std::filesystem::path folder;
};

/// The outputs' names in the task's folder. tools/cmake/compile_step.cmake uses the same names.
namespace output {
inline constexpr const char* host_object = "host.o";
inline constexpr const char* image_object = "embedded.o";
/// A "part" is the unlinked result for one source of relocatable device code.
inline constexpr const char* part = "part.bin";
inline constexpr const char* depfile = "inputs.d";
}  // namespace output

// These functions return the compilers' warnings. An error in a source usually fails several
// passes. nvcc's failure is thrown in preference, because nvcc sees the source as it was written.

/// Compiles a source that holds all the device code that it calls. Writes output::host_object,
/// output::image_object and output::depfile.
std::string compile(const CompileTask& task);
/// Compiles one source of relocatable device code. Writes output::part in place of the image
/// object.
std::string compile_part(const CompileTask& task);
/// Links the parts in these absolute folders into output::image_object. The task needs no source.
std::string link_parts(const CompileTask& task, const std::vector<std::filesystem::path>& folders);
/// Compiles a C or C++ source with g++ and the toolkit's headers, as nvcc would. Writes
/// output::host_object and output::depfile.
std::string compile_host_code(const CompileTask& task, bool is_c);

/// The prerequisites in a Make rule that GCC wrote with -MD.
std::set<std::string> parse_depfile(std::string_view text);
std::string format_depfile(const std::filesystem::path& target,
                           const std::set<std::string>& prerequisites);

}  // namespace warpdiff::detail::tools
