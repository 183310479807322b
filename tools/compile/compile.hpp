#pragma once

// The compile step. It turns one .cu file into two object files for the user's program: the host
// code, and an embedded Image. It does so in one of two ways, between which compile.cpp chooses:
//   A source build has three passes (passes.hpp), from whose outputs link.cpp makes an Image that
//   holds the kernels for the GPU and for the emulator.
//   An nvcc build (nvcc_build.cpp) leaves the whole source to nvcc. Its kernels run from PTX.

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compile/settings.hpp"

namespace warpdiff::detail::tools {

enum class Language { cuda, cpp, c };

/// One source to compile. All paths are absolute.
struct CompileTask {
  Settings settings;
  std::filesystem::path source;
  Language language = Language::cuda;
  /// True if the source's device code is linked later with other sources', by link_parts().
  bool is_part = false;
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

/// Writes output::depfile, and either output::part or output::host_object. A CUDA source that is
/// not a part also gets output::image_object. Returns the compilers' warnings.
std::string compile(const CompileTask& task);
/// Links parts that are already compiled into output::host_object and output::image_object, and
/// returns the warnings. If one part needs an nvcc build, the others are compiled again for it. The
/// task needs no source.
std::string link_parts(const CompileTask& task, const std::vector<CompileTask>& parts);

/// The prerequisites in a Make rule that GCC wrote with -MD.
std::set<std::string> parse_depfile(std::string_view text);
std::string format_depfile(const std::filesystem::path& target,
                           const std::set<std::string>& prerequisites);

}  // namespace warpdiff::detail::tools
