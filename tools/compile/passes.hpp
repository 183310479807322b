#pragma once

// The stages that compile.cpp runs. The GPU pass uses nvcc. The emulator pass and the host pass
// each preprocess, rewrite and compile with g++. A stage throws ToolFailure with its compiler's
// errors.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compile/compile.hpp"
#include "tools/compile/rewrite/rewrite.hpp"

namespace warpdiff::detail::tools {

// preprocess.cpp: g++ preprocesses the source, with warpdiff's CUDA headers in front. Each call
// leaves a depfile in the task's folder.

std::unique_ptr<TranslationUnit> preprocess_for_host(const CompileTask& task);
/// Preprocesses for the emulator, with __CUDA_ARCH__ defined.
std::unique_ptr<TranslationUnit> preprocess_device_branches(const CompileTask& task,
                                                            const Architecture& architecture);
/// Preprocesses for the emulator without __CUDA_ARCH__, for a target that has HOST_BRANCHES.
std::unique_ptr<TranslationUnit> preprocess_host_branches(const CompileTask& task,
                                                          const Architecture& architecture);

// gpu_pass.cpp

struct GpuCode {
  std::string ptx;
  /// How to build variants of the PTX at run time. Empty for relocatable device code.
  Recipe recipe;
  std::string warnings;
};

struct MachineCode {
  std::vector<Cubin> cubins;
  /// What `ptxas -v` printed, by Cubin::architecture.
  std::map<int, std::string> ptxas_logs;
  std::string warnings;
};

/// Compiles the source's device code to PTX with nvcc.
GpuCode compile_for_gpu(const CompileTask& task, const Architecture& architecture);
/// Assembles PTX that is already linked into cubins.
MachineCode assemble_for_gpu(const CompileTask& task, const Architecture& architecture,
                             const std::string& ptx);
/// Appends one architecture's warnings, unless another architecture gave the same text.
void add_warnings(const std::string& more, std::string& warnings);

// emulator_pass.cpp

/// The emulator pass's result. Each Build has only the members that are known before linking.
struct EmulatorCode {
  /// The build that gives the verdict.
  Build build;
  /// Present only in the debug build mode.
  std::optional<Build> debug_build;
};

/// Compiles the kernels for the emulator, to an object file named by emulator_stem(). `device`
/// comes from preprocess_device_branches().
EmulatorCode compile_for_emulator(const CompileTask& task, const Architecture& architecture,
                                  const TranslationUnit& device);
std::string emulator_stem(const Architecture& architecture, BuildMode mode);
/// Edits GCC's assembly to make the hook calls cheaper. Calls bypass the PLT (-fno-plt cannot do
/// this together with -mindirect-branch), and a kernel's own entry and exit hooks are removed.
std::string shorten_hook_calls(std::string_view assembly);

// host_pass.cpp

/// Makes output::host_object. `host` comes from preprocess_for_host().
void compile_for_host(const CompileTask& task, const TranslationUnit& host,
                      const HostRewrite& rewrite);
/// Adds static constructors to output::host_object. They tell warpdiff which host address stands
/// for which __device__ variable. `ptx` is the PTX of the same source.
void register_variables(const CompileTask& task, const std::string& ptx);
/// Compiles a C or C++ source with g++ and the toolkit's headers, as nvcc would. Returns g++'s
/// warnings.
std::string compile_host_code(const CompileTask& task);

// link.cpp

/// What the three passes made of one source.
struct CompiledSource {
  /// The folder that holds the host object and the emulator's objects.
  std::filesystem::path folder;
  /// The Image before linking. It lacks the cubins, the emulator's code, the lines of the user's
  /// files, and everything that is read from debug information.
  Image image;
  std::string warnings;
};

/// Links the sources' device code for the GPU and for the emulator, reads the debug information,
/// and writes output::image_object. Returns the assembler's warnings.
std::string make_image(const CompileTask& task, const std::vector<CompiledSource>& sources);

}  // namespace warpdiff::detail::tools
