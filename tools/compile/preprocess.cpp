#include "tools/compile/preprocess.hpp"

#include <fmt/format.h>

#include <set>

#include "core/os/files.hpp"
#include "tools/compile/options.hpp"

namespace warpdiff::detail {
namespace {

/// The namespaces of CUB and Thrust are named after it.
std::string architecture_list(const Settings& settings) {
  std::set<int> numbers;
  for (const Architecture& architecture : settings.architectures) {
    numbers.insert(architecture.number * 10);
  }
  return fmt::format("-D__CUDA_ARCH_LIST__={}", fmt::join(numbers, ","));
}

/// The macros by which nvcc tells a source of its options.
Arguments option_macros(const Settings& settings) {
  Arguments macros;
  for (const Option& option : parse_nvcc_options(settings.nvcc_options)) {
    if (option.is_any({"-extended-lambda", "-expt-extended-lambda"})) {
      macros.emplace_back("-D__CUDACC_EXTENDED_LAMBDA__");
    } else if (option.name == "-expt-relaxed-constexpr") {
      macros.emplace_back("-D__CUDACC_RELAXED_CONSTEXPR__");
    } else if (option.name == "-G") {
      macros.emplace_back("-D__CUDACC_DEBUG__");
    }
  }
  return macros;
}

Arguments vocabulary_options(const Settings& settings) {
  const std::filesystem::path vocabulary = settings.support / "emu/source/cuda";
  Arguments options = {"-DWARPDIFF_EMULATOR", architecture_list(settings), "-isystem",
                       vocabulary / "overrides"};
  for (const std::filesystem::path& folder : settings.toolkit_includes) {
    // Since CUDA 13, libcu++, CUB and Thrust are in a folder of their own.
    options = join({options, {"-isystem", folder, "-isystem", folder / "cccl"}});
  }
  // <string.h> is first, since the rewrite turns any header's __builtin_memcpy into ::memcpy.
  return join({options,
               {"-include", "string.h", "-include", vocabulary / "prelude.hpp", "-include",
                vocabulary / "rewritten.hpp"}});
}

std::unique_ptr<Unit> preprocess(const Task& task, const std::string& stem,
                                 const Arguments& pass_options) {
  const Settings& settings = task.settings;
  // Tracking would break a line in pieces around each macro that comes from a system header.
  run_tool(join({{settings.cxx, "-E", "-ftrack-macro-expansion=0", settings.standard},
                 vocabulary_options(settings),
                 option_macros(settings),
                 settings.preprocessor_options,
                 pass_options,
                 {"-DWARPDIFF_DETAIL_IMAGE=" + task.image_symbol, "-MD", "-MT", stem, "-MF",
                  stem + ".d", "-x", "c++", task.source, "-o", stem + ".cuda.ii"}}),
           task.folder);
  std::string text = read_text(task.folder / (stem + ".cuda.ii"));
  std::filesystem::remove(task.folder / (stem + ".cuda.ii"));
  return std::make_unique<Unit>(std::move(text), std::vector{settings.public_includes / "warpdiff",
                                                             settings.support / "emu/source/cuda"});
}

/// Fortified functions would go round the hooks on memcpy and printf.
Arguments image_options() {
  return {"-DWARPDIFF_DETAIL_IMAGE_PASS", "-U_FORTIFY_SOURCE"};
}

}  // namespace

std::unique_ptr<Unit> preprocess_for_host(const Task& task) {
  return preprocess(task, "host",
                    join({task.settings.host_options,
                          {"-frtti", "-fexceptions", "-DWARPDIFF_DETAIL_HOST_PASS", "-I",
                           task.settings.public_includes}}));
}

std::unique_ptr<Unit> preprocess_device_branches(const Task& task,
                                                 const Architecture& architecture) {
  const std::string cuda_arch = fmt::format("-DWARPDIFF_DETAIL_CUDA_ARCH={}0", architecture.number);
  return preprocess(task, "device_branches_" + architecture.name,
                    join({image_options(), {cuda_arch}, suffix_macros(architecture)}));
}

std::unique_ptr<Unit> preprocess_host_branches(const Task& task, const Architecture& architecture) {
  return preprocess(task, "host_branches_" + architecture.name, image_options());
}

}  // namespace warpdiff::detail
