#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

// What the compile step learnt about one .cu file, and embedded in the program.

namespace warpdiff::detail {

/// A type that the host program and device code lay out differently.
struct LayoutConflict {
  std::string type;
  std::size_t host_size = 0;
  std::size_t device_size = 0;
  /// The first difference, as a phrase: "member `n` is 8 bytes on the host and 4 on the device".
  std::string difference;
};

/// What ptxas made of a kernel for one GPU architecture.
struct Resources {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
  /// The kernel's own stack frame.
  std::size_t frame_bytes = 0;
};

struct Parameter {
  std::string name;
  /// As the host program lays it out.
  Layout layout;
  bool is_restrict = false;
};

struct Kernel {
  /// function_name() of the host program's copy: the key by which the kernel is looked up.
  std::string name;
  /// For people: the functor's type, or the function's name without its parameters.
  std::string display_name;
  bool is_functor = false;
  /// Why the kernel cannot run (no match in nvcc's output, a lambda), or empty.
  std::string problem;
  std::vector<Parameter> parameters;
  /// In the parameters, and in the types that their pointers lead to.
  std::vector<LayoutConflict> layout_conflicts;
  /// The entry's name in the PTX and cubins.
  std::string gpu_symbol;
  /// The entry's address in the emulator image, as linked.
  std::uint64_t emulator_address = 0;
  /// From __launch_bounds__; 0 if there is none.
  int max_threads = 0;
  /// Its PTX reaches a __syncwarp. Only the emulator's speed depends on this.
  bool syncs_warps = false;
  /// Hex digest of the PTX that the kernel reaches, free of paths, line numbers and neighbours.
  std::string code_hash;
  /// Indices into Build::variables of those that the kernel's PTX reaches.
  std::vector<std::size_t> variables;
  /// By Cubin::architecture.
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
  /// Its initialiser holds addresses, which differ between the two sides.
  bool holds_addresses = false;
};

/// A type that a buffer is made of.
struct ElementDescription {
  /// function_name() of its type_anchor.
  std::string name;
  /// As the host program lays it out.
  Layout layout;
  std::optional<LayoutConflict> conflict;
};

/// A device function that nvcc did not inline.
struct DeviceFunction {
  /// Its address in the emulator image, as linked.
  std::uint64_t emulator_address = 0;
  /// The length of its code there.
  std::size_t emulator_bytes = 0;
  /// Its stack frame on the GPU, for the newest architecture that was assembled.
  std::size_t frame_bytes = 0;
};

/// An array subscript, by the place of its `]` as the undefined-behaviour hooks report it.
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

struct Cubin {
  int architecture = 0;
  Bytes code;
};

/// Another way to build the GPU's code, which undoes one thing that may make a result differ.
struct Variant {
  /// That thing, as to_string(Cause) names it.
  std::string cause;
  /// As a phrase: "with --fmad=false".
  std::string change;
  /// All of nvcc's options, but for those that name its input, output and target.
  std::vector<std::string> options;
  /// In place of Recipe::source, where the change bears on the preprocessor too. Else empty.
  Bytes source;
};

/// What it takes to build variants where the program runs. Few launches need one, so the compile
/// step builds none.
struct Recipe {
  std::string nvcc;
  /// The compiler that nvcc preprocessed with.
  std::string host_compiler;
  /// As nvcc spells it after "compute_".
  std::string architecture;
  /// What nvcc's preprocessor made of the source.
  Bytes source;
  /// In the order in which to try them.
  std::vector<Variant> variants;
};

/// How an emulator image is compiled.
enum class BuildMode : std::uint8_t {
  /// Has every hook, and gives the verdict. It is hidden from a debugger.
  checked,
  /// Has the hooks too, and is not optimised. It runs only for a debugger.
  debug,
  /// Optimised, with no hook on loads, stores or calls, and none on arithmetic but for division.
  fast,
};

/// The source compiled for one value of __CUDA_ARCH__.
struct Build {
  /// Compute capability as major * 10 + minor.
  int architecture = 0;
  std::string ptx;
  /// The first is for `architecture` itself.
  std::vector<Cubin> cubins;
  /// A shared object that holds the kernels, with debug information.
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
  Recipe recipe;
};

struct Image {
  /// Such as "13.0.88".
  std::string nvcc_version;
  /// The default folder for recordings.
  std::string recordings;
  /// In rising order of architecture.
  std::vector<Build> builds;
  /// Empty, or the emulator's side of each of `builds` again, in the debug mode.
  std::vector<Build> debug_builds;
  /// The user's own files that the emulator images have code from, as lines, by the path that
  /// the debug information gives. A file that is not here is a system header or warpdiff's own.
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

}  // namespace warpdiff::detail
