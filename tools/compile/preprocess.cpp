#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "core/os/files.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

/// Defines __CUDA_ARCH_LIST__, from which CUB and Thrust make the names of their namespaces.
std::string architecture_list(const Settings& settings) {
  std::set<int> numbers;
  for (const Architecture& architecture : settings.architectures) {
    numbers.insert(architecture.number * 10);
  }
  return fmt::format("-D__CUDA_ARCH_LIST__={}", fmt::join(numbers, ","));
}

/// The options that make g++ read warpdiff's CUDA headers before any others.
Arguments cuda_header_options(const Settings& settings) {
  const std::filesystem::path headers = settings.support / "emu/source/cuda";
  // <string.h> comes first, because every __builtin_memcpy is rewritten to ::memcpy.
  return join(
      {{"-DWARPDIFF_EMULATOR", architecture_list(settings), "-isystem", headers / "overrides"},
       toolkit_options(settings),
       {"-include", "string.h", "-include", headers / "prelude.hpp", "-include",
        headers / "rewritten.hpp"}});
}

std::unique_ptr<TranslationUnit> preprocess(const CompileTask& task, const std::string& stem,
                                            const Arguments& pass_options) {
  const Settings& settings = task.settings;
  // Macro tracking would split a line around each macro that comes from a system header.
  run_tool(join({{settings.cxx, "-E", "-ftrack-macro-expansion=0", settings.options.standard},
                 cuda_header_options(settings),
                 option_macros(settings.options.nvcc),
                 settings.options.relocatable ? Arguments{"-D__CUDACC_RDC__"} : Arguments{},
                 settings.options.preprocessor,
                 pass_options,
                 {"-DWARPDIFF_DETAIL_IMAGE=" + task.image_symbol, "-MD", "-MT", stem, "-MF",
                  stem + ".d", "-x", "c++", task.source, "-o", stem + ".cuda.ii"}}),
           task.folder);
  std::string text = read_text(task.folder / (stem + ".cuda.ii"));
  std::filesystem::remove(task.folder / (stem + ".cuda.ii"));
  return std::make_unique<TranslationUnit>(
      std::move(text),
      std::vector{settings.public_includes / "warpdiff", settings.support / "emu"});
}

/// _FORTIFY_SOURCE is undefined because fortified memcpy and printf would bypass their hooks.
Arguments emulator_options() {
  return {"-DWARPDIFF_DETAIL_IMAGE_PASS", "-U_FORTIFY_SOURCE"};
}

}  // namespace

std::unique_ptr<TranslationUnit> preprocess_for_host(const CompileTask& task) {
  return preprocess(task, "host",
                    join({task.settings.options.host,
                          {"-frtti", "-fexceptions", "-DWARPDIFF_DETAIL_HOST_PASS", "-I",
                           task.settings.public_includes}}));
}

std::unique_ptr<TranslationUnit> preprocess_device_branches(const CompileTask& task,
                                                            const Architecture& architecture) {
  const std::string cuda_arch = fmt::format("-DWARPDIFF_DETAIL_CUDA_ARCH={}0", architecture.number);
  return preprocess(task, "device_branches_" + architecture.name,
                    join({emulator_options(), {cuda_arch}, suffix_macros(architecture)}));
}

std::unique_ptr<TranslationUnit> preprocess_host_branches(const CompileTask& task,
                                                          const Architecture& architecture) {
  return preprocess(task, "host_branches_" + architecture.name, emulator_options());
}

}  // namespace warpdiff::detail::tools
