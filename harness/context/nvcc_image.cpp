#include "harness/context/nvcc_image.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include <warpdiff/error.hpp>

#include "core/model/demangled_names.hpp"
#include "core/model/library_files.hpp"
#include "core/model/names.hpp"
#include "core/os/elf/cubin.hpp"
#include "core/os/files.hpp"
#include "core/ptx/describe.hpp"
#include "core/ptx/fat_binary.hpp"
#include "core/ptx/link.hpp"

namespace warpdiff::detail::harness {
namespace {

using ptx::DeviceCode;
using CodeByArchitecture = std::map<int, DeviceCode>;

/// The architecture of a build that has no code. It only has to be old enough for any GPU.
constexpr int oldest_architecture = 50;

/// Of sm_90 and sm_90a, a GPU runs the latter, so that one is kept.
CodeByArchitecture code_of_kind(const std::vector<DeviceCode>& entries, DeviceCode::Kind kind) {
  CodeByArchitecture chosen;
  for (const DeviceCode& entry : entries) {
    if (entry.kind == kind && (entry.suffix != 0 || !chosen.contains(entry.architecture))) {
      chosen[entry.architecture] = entry;
    }
  }
  return chosen;
}

std::string as_text(const DeviceCode& entry) {
  return {entry.code.begin(), entry.code.end()};
}

/// Links the parts' PTX. Each part gives its newest PTX that is not newer than the architecture.
CodeByArchitecture linked_ptx(std::span<const ByteView> fat_binaries,
                              const CodeByArchitecture& cubins) {
  std::vector<CodeByArchitecture> parts;
  CodeByArchitecture programs;
  for (const ByteView part : fat_binaries) {
    parts.push_back(code_of_kind(ptx::read_fat_binary(part), DeviceCode::Kind::ptx));
    programs.insert(parts.back().begin(), parts.back().end());
  }
  // A library, such as the toolkit's device runtime, may have PTX for a GPU that is newer than any
  // that the program was linked for.
  if (!cubins.empty() && !programs.empty()) {
    const int newest = std::max(cubins.rbegin()->first, programs.begin()->first);
    programs.erase(programs.upper_bound(newest), programs.end());
  }
  for (auto& [architecture, program] : programs) {
    std::vector<std::string> modules;
    for (const CodeByArchitecture& part : parts) {
      if (const auto newer = part.upper_bound(architecture); newer != part.begin()) {
        // The first module gives the program its target.
        const DeviceCode& entry = std::prev(newer)->second;
        modules.insert(entry.architecture == architecture ? modules.begin() : modules.end(),
                       as_text(entry));
      }
    }
    const std::string text = ptx::with_device_runtime_stubs(ptx::link(modules));
    program.code.assign(text.begin(), text.end());
  }
  return programs;
}

/// nvcc's version, as a cubin records it. Empty if it does not.
std::string nvcc_version_in(const DeviceCode& cubin) {
  const std::string text = as_text(cubin);
  const std::size_t letter = text.find(", V", text.find("Cuda compilation tools"));
  if (letter == std::string::npos) {
    return {};
  }
  const std::size_t start = letter + std::string_view(", V").size();
  return text.substr(start, text.find_first_not_of("0123456789.", start) - start);
}

void add_resources(Build& build, const Cubin& cubin) {
  const std::map<std::string, Resources> resources = read_resources(cubin);
  for (Kernel& kernel : build.kernels) {
    if (const auto found = resources.find(kernel.gpu_symbol); found != resources.end()) {
      kernel.resources[build.architecture] = found->second;
    }
  }
}

Image read_image(const NvccCode& code) {
  if (code.fat_binary.empty()) {
    throw Error("the wrapper of its fat binary is damaged, or of a newer version");
  }
  const std::vector<DeviceCode> entries = ptx::read_fat_binary(code.fat_binary);
  const CodeByArchitecture cubins = code_of_kind(entries, DeviceCode::Kind::cubin);
  const bool is_linked = !code.linked_parts.empty();
  Image image{.nvcc_version = cubins.empty() ? "" : nvcc_version_in(cubins.begin()->second)};
  for (const auto& [architecture, entry] : is_linked
                                               ? linked_ptx(code.linked_parts, cubins)
                                               : code_of_kind(entries, DeviceCode::Kind::ptx)) {
    Build& build = image.builds.emplace_back(
        Build{.architecture = architecture, .ptx = ptx::without_managed_memory(as_text(entry))});
    for (const std::string& path : ptx::describe_build(build)) {
      if (!is_library_file(path) && !image.sources.contains(path)) {
        image.sources[path] = read_source_lines(path);
      }
    }
    // A cubin of another architecture may have been compiled with another __CUDA_ARCH__.
    const auto own = cubins.find(architecture);
    if (own != cubins.end() && own->second.suffix == entry.suffix) {
      const Cubin cubin{architecture, own->second.code};
      add_resources(build, cubin);
      // If the PTX was changed, the GPU has to compile it.
      if (!is_linked && build.ptx.size() == entry.code.size()) {
        build.cubins.push_back(cubin);
      }
    }
  }
  return image;
}

/// Adds the kernels that a build lacks, under the names that the other builds have for them.
void add_missing_kernels(Build& build, const NvccCode& code, const std::string& problem) {
  std::set<std::string> present;
  for (const Kernel& kernel : build.kernels) {
    present.insert(kernel.gpu_symbol);
  }
  for (const std::string& symbol : code.kernel_symbols) {
    if (!present.contains(symbol)) {
      Kernel& kernel = build.kernels.emplace_back(named_kernel(function_name(symbol)));
      kernel.gpu_symbol = symbol;
      kernel.problem = problem;
    }
  }
}

}  // namespace

Image make_image(const NvccCode& code) {
  Image image;
  std::string problem = fmt::format(
      "{} has no PTX for the kernel; build it with PTX, as nvcc's -arch=sm_80 or -gencode "
      "arch=compute_80,code=compute_80 do, or with no `-real` in CMAKE_CUDA_ARCHITECTURES",
      code.file);
  try {
    image = read_image(code);
  } catch (const Error& error) {
    problem = fmt::format(
        "the device code in {} cannot be read: {}; rebuild it, with a toolkit no newer than "
        "warpdiff's",
        code.file, error.what());
  }
  if (image.builds.empty()) {
    image.builds.push_back({.architecture = oldest_architecture});
  }
  for (Build& build : image.builds) {
    add_missing_kernels(build, code, problem);
  }
  return image;
}

}  // namespace warpdiff::detail::harness
