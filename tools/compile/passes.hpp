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

#include "core/model/image.hpp"
#include "core/os/process.hpp"
#include "tools/compile/compile.hpp"
#include "tools/compile/rewrite/outline.hpp"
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

/// The members of each Build that are known before linking.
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
/// Edits GCC's assembly to make the hook calls cheaper, in two ways that GCC has no flag for. The
/// calls go straight through the GOT, which -fno-plt does not achieve with -mindirect-branch. And a
/// kernel no longer calls the hooks for its own entry and exit.
std::string shorten_hook_calls(std::string_view assembly);

// host_pass.cpp

/// Makes output::host_object. `host` comes from preprocess_for_host().
void compile_for_host(const CompileTask& task, const TranslationUnit& host,
                      const HostRewrite& rewrite);
/// Adds static constructors to output::host_object, which tell the runtime what device variable
/// each host copy stands for. `ptx` is the PTX of the same source.
void register_variables(const CompileTask& task, const std::string& ptx);

// link.cpp

/// What the three passes made of one source.
struct CompiledSource {
  /// The folder that holds the host object and the emulator's objects.
  std::filesystem::path folder;
  /// The members that are known before linking. `sources` names the user's files, without their
  /// lines. Cubins, emulator images and whatever comes from debug information are still missing.
  Image image;
  std::string warnings;
};

/// Links the sources' device code for the GPU and for the emulator, reads the debug information,
/// and writes output::image_object. Returns the assembler's warnings.
std::string make_image(const CompileTask& task, const std::vector<CompiledSource>& sources);

}  // namespace warpdiff::detail::tools
