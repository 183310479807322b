#pragma once

// The stages that compile.cpp runs. In a source build, the GPU pass uses nvcc, and the emulator
// pass and the host pass each preprocess, rewrite and compile with g++. An nvcc build has one pass.
// A stage throws ToolFailure with its compiler's errors.

#include <filesystem>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compile/compile.hpp"
#include "tools/compile/rewrite/rewrite.hpp"

namespace warpdiff::detail::tools {

// depfile.cpp

/// Removes the depfiles of an earlier run, which may have been for other architectures.
void remove_depfiles(const CompileTask& task);
/// Merges the passes' depfiles into output::depfile. Relative paths are left out: they name
/// intermediate files.
void write_depfile(const CompileTask& task);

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

/// The failure of the GPU pass, which is an error in the source itself.
struct DeviceCodeError : ToolFailure {
  explicit DeviceCodeError(const ToolFailure& failure) : ToolFailure(failure) {}
};

/// nvcc and the options that every use of it gets.
Arguments nvcc_command(const Settings& settings);
/// The further options for compiling the user's source.
Arguments source_options(const Settings& settings);
/// Runs nvcc in the task's folder, and adds advice to its errors. Returns its warnings.
std::string run_nvcc(const CompileTask& task, const Arguments& command);
/// The text of a response file, which GCC reads when it is given `@file`.
std::string response_file(const Arguments& arguments);

/// Compiles the source's device code to PTX with nvcc. Throws DeviceCodeError.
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
  /// Absent in the fast build mode.
  std::optional<Build> locals_build;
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

/// The user's flags for host code, and then those that warpdiff needs.
Arguments host_flags(const Settings& settings);
/// Renames output::host_object's references to the toolkit's functions, so that they bind to
/// warpdiff's even in a program that links the real cudart.
void rename_runtime_calls(const CompileTask& task);
/// Makes output::host_object. `host` comes from preprocess_for_host().
void compile_for_host(const CompileTask& task, const TranslationUnit& host,
                      const HostRewrite& rewrite);
/// Adds static constructors to output::host_object. They tell warpdiff which host address stands
/// for which __device__ variable. `ptx` is the PTX of the same source.
void register_variables(const CompileTask& task, const std::string& ptx);
/// Compiles a C or C++ source with g++ and the toolkit's headers, as nvcc would. Returns g++'s
/// warnings.
std::string compile_host_code(const CompileTask& task);

// source_passes.cpp

/// What the three passes made of one source.
struct CompiledSource {
  /// The folder that holds the host object and the emulator's objects.
  std::filesystem::path folder;
  /// The Image before linking. It lacks the cubins, the emulator's code, the lines of the user's
  /// files, and everything that is read from debug information.
  Image image;
  std::string warnings;
};

using FutureUnit = std::shared_future<std::unique_ptr<TranslationUnit>>;

/// Runs the three passes at once. `first_device` is preprocess_device_branches() for the first
/// architecture. If several passes fail, the GPU pass's failure is the one thrown.
CompiledSource run_passes(const CompileTask& task, const FutureUnit& first_device);

// link.cpp

struct LinkedImage {
  std::string warnings;
  bool has_kernels_that_need_nvcc = false;
};

/// Links the sources' device code for the GPU and for the emulator, reads the debug information,
/// and writes output::host_object and output::image_object.
LinkedImage make_image(const CompileTask& task, const std::vector<CompiledSource>& sources);
/// Links object files into output::host_object.
void join_host_objects(const CompileTask& task, const Arguments& objects);
/// Makes output::image_object, which defines the task's image symbol.
void embed_image(const CompileTask& task, const Image& image);

// nvcc_build.cpp

struct NvccObject {
  /// The folder that holds the object file.
  std::filesystem::path folder;
  std::string warnings;
  bool has_kernels_that_need_it = false;
};

NvccObject compile_with_nvcc(const CompileTask& task);
/// Writes output::host_object and output::image_object.
void link_nvcc_objects(const CompileTask& task, const std::vector<NvccObject>& objects);

// unordered_effects.cpp

/// The expressions in the user's device code that g++ and nvcc may evaluate in different orders.
std::vector<UnorderedEffects> find_unordered_effects(const TranslationUnit& device);

// needs_nvcc.cpp

/// A guess from the tokens: whether the user's code has an extended lambda, or names Thrust or one
/// of CUB's device-wide algorithms. A wrong guess only costs time.
bool seems_to_need_nvcc(const TranslationUnit& device);
/// Whether a kernel involves a lambda, or belongs to Thrust or CUB.
bool has_kernels_that_need_nvcc(std::string_view ptx);
/// Whether a finished source build has a kernel that only an nvcc build can run.
bool has_kernels_that_need_nvcc(const Build& build);
/// Throws Error if output::host_object would not link, because g++ compiled a call of a function
/// that exists only in device code.
void refuse_calls_of_missing_device_functions(const CompileTask& task, const TranslationUnit& host);
/// Throws Error if the emulator image would not load, because it calls one of the GPU's system
/// calls.
void refuse_calls_of_gpu_functions(const std::filesystem::path& emulator_image,
                                   const std::string& ptx);

}  // namespace warpdiff::detail::tools
