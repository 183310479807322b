#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/kinds.hpp"
#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

// The Image: everything that the compile step learns about one .cu file and embeds in the program.
// It holds the GPU's code, the emulator's code, and descriptions of the kernels and their types.

namespace warpdiff::detail::inline core {

/// A type that the host program and device code lay out differently.
struct LayoutConflict {
  std::string type;
  std::size_t host_size = 0;
  std::size_t device_size = 0;
  /// The first difference, as a phrase: "member `n` is 8 bytes on the host and 4 on the device".
  std::string difference;
};

/// The resources that ptxas gave a kernel, for one GPU architecture.
struct Resources {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
  /// The kernel's own stack frame.
  std::size_t frame_bytes = 0;
};

struct Parameter {
  std::string name;
  /// The type's layout in the host program.
  Layout layout;
  bool is_restrict = false;
};

struct Kernel {
  /// The lookup key. It is the function_name() of the kernel's copy in the host program.
  std::string name;
  /// The name in reports: the functor's type, or the function's name without its parameters.
  std::string display_name;
  bool is_functor = false;
  /// Why the kernel cannot run (no match in nvcc's output, a lambda), or empty.
  std::string problem;
  std::vector<Parameter> parameters;
  /// Layout conflicts in the parameters' types, and in the types that their pointers lead to.
  std::vector<LayoutConflict> layout_conflicts;
  /// The entry's name in the PTX and cubins.
  std::string gpu_symbol;
  /// The entry's address in the emulator image, as linked.
  std::uint64_t emulator_address = 0;
  /// The limit on threads per block from __launch_bounds__, or 0 if there is none.
  int max_threads = 0;
  /// The sizes from __block_size__ and __cluster_dims__, x first. Empty if the kernel states none.
  std::vector<unsigned> block_size;
  std::vector<unsigned> cluster_size;
  /// The kernel's PTX can reach a __syncwarp. Only the emulator's speed depends on this flag.
  bool syncs_warps = false;
  /// It can reach an asynchronous copy, an mbarrier or a cluster's barrier. Only the PTX executor
  /// checks those in full.
  bool is_asynchronous = false;
  /// It can reach a bulk copy or a `wgmma`. Those work in PTX's async proxy.
  bool uses_async_proxy = false;
  /// In a BuildMode::locals build: the kernel keeps a local variable in memory.
  bool has_guarded_locals = false;
  /// A hex digest of the PTX that the kernel reaches. Paths, line numbers and other kernels do not
  /// affect it.
  std::string code_hash;
  /// The variables that the kernel's PTX reaches, as indices into Build::variables.
  std::vector<std::size_t> variables;
  /// The resources in each cubin, by Cubin::architecture.
  std::map<int, Resources> resources;
};

/// A data object of the emulator image: a __device__ or __constant__ variable, or a constant table.
struct Variable {
  std::string name;
  /// Empty if nvcc kept no such variable.
  std::string gpu_symbol;
  std::uint64_t emulator_address = 0;
  std::size_t size = 0;
  /// The innermost element if the variable is an array, else the variable's own type.
  Layout element;
  /// Not const, and not __constant__: a kernel may store to it.
  bool writable = false;
  /// The variable's initialiser holds addresses, which differ between the emulator and the GPU.
  bool holds_addresses = false;
};

/// The element type of a buffer.
struct ElementDescription {
  /// function_name() of the type_anchor function that is instantiated for this type.
  std::string name;
  /// The type's layout in the host program.
  Layout layout;
  std::optional<LayoutConflict> conflict;
};

/// A device function that nvcc did not inline.
struct DeviceFunction {
  /// The function's address in the emulator image, as linked.
  std::uint64_t emulator_address = 0;
  /// The length of the function's code in the emulator image.
  std::size_t emulator_bytes = 0;
  /// The function's stack frame on the GPU, for the newest architecture that was assembled.
  std::size_t frame_bytes = 0;
};

/// An array subscript. The position is that of its `]`, as the array-bounds hook reports it.
struct Subscript {
  std::string file;
  int line = 0;
  int column = 0;
  /// The last identifier before the brackets: "tile" for `tile[y][x]`, "bins" for `p->bins[i]`.
  std::string array;
  /// 0 for the first pair of brackets after that identifier, 1 for the second, and so on.
  int dimension = 0;
  /// The identifier is a __shared__ variable.
  bool shared = false;
};

/// An expression with two side effects, whose order C++ leaves to the compiler.
struct UnorderedEffects {
  std::string file;
  int line = 0;
  /// The first and last lines of the function that holds it.
  int first_line = 0;
  int last_line = 0;
};

struct Cubin {
  int architecture = 0;
  Bytes code;
};

/// Another way to build the GPU's code. It removes one possible cause of a difference between the
/// GPU's result and the emulator's.
struct Variant {
  /// The cause that is confirmed if the difference goes away with this build.
  Cause cause{};
  /// How the build differs, as a phrase: "with --fmad=false".
  std::string change;
  /// All of nvcc's options, except those that name its input, output and target.
  std::vector<std::string> options;
  /// Replaces Recipe::source if the change also affects the preprocessor. Otherwise empty.
  Bytes source;
};

/// The inputs for building variants. Few launches need a variant, so they are built at run time.
struct Recipe {
  std::string nvcc;
  /// The compiler that nvcc preprocessed with.
  std::string host_compiler;
  /// The architecture as nvcc spells it after "compute_".
  std::string architecture;
  /// The source after nvcc's preprocessor.
  Bytes source;
  /// The variants, in the order in which to try them.
  std::vector<Variant> variants;
};

/// How an emulator image is compiled.
enum class BuildMode : std::uint8_t {
  /// Has every hook, and gives the verdict. A debugger does not see this build.
  checked,
  /// Has every hook, and is not optimised. This build runs only under a debugger.
  debug,
  /// Compiled as `checked` is, which describes its kernels. They then run from PTX with no checks.
  fast,
  /// Puts AddressSanitizer's red zones around local variables, and gives unset ones another value
  /// than the checked build does. GCC cannot combine that with the checked build's hooks.
  locals,
};

/// The source compiled for one value of __CUDA_ARCH__.
struct Build {
  /// Compute capability as major * 10 + minor.
  int architecture = 0;
  std::string ptx;
  /// The first cubin is for `architecture` itself.
  std::vector<Cubin> cubins;
  /// A shared object that holds the kernels, with debug information. Empty if only nvcc compiled
  /// the source.
  Bytes emulator;
  BuildMode mode = BuildMode::checked;
  /// The largest stack frame of any function in `emulator`.
  std::size_t emulator_frame_bytes = 0;
  /// The user's code has __host__ __device__ functions or constants that depend on __CUDA_ARCH__.
  bool host_branches_differ = false;
  std::vector<Kernel> kernels;
  std::vector<Variable> variables;
  std::vector<ElementDescription> elements;
  std::vector<DeviceFunction> functions;
  std::vector<Subscript> subscripts;
  std::vector<UnorderedEffects> unordered_effects;
  Recipe recipe;
};

inline bool has_source_build(const Build& build) {
  return !build.emulator.empty();
}

struct Image {
  /// nvcc's full version, such as "13.0.88".
  std::string nvcc_version;
  /// The default folder for recordings.
  std::string recordings;
  /// The builds, in rising order of architecture.
  std::vector<Build> builds;
  /// A BuildMode::debug copy of each of `builds`. Empty unless debug builds were requested.
  std::vector<Build> debug_builds;
  /// A BuildMode::locals copy of each of `builds`, if those are checked builds.
  std::vector<Build> locals_builds;
  /// The lines of the user's source files that have code in the emulator images. The key is the
  /// path in the debug information. System headers and warpdiff's own headers are left out.
  std::map<std::string, std::vector<std::string>> sources;
};

/// The newest build that a GPU can run, or null.
const Build* select_build(const Image& image, int gpu_architecture);
/// The cubin that a GPU can run as it is, or null if the driver has to compile the PTX.
const Cubin* select_cubin(const Build& build, int gpu_architecture);
const Kernel* find_kernel(const Build& build, const std::string& name);

/// The embedded form starts with a header that gives its version and length.
Bytes encode_image(const Image& image);
/// Throws Error if the image was made by a compile step of another version.
Image decode_image(const unsigned char* embedded);

}  // namespace warpdiff::detail::inline core
