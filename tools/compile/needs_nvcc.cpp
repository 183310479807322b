// Recognises the sources that a source build cannot serve.

#include <fmt/format.h>

#include <algorithm>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "core/ptx/module.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

/// Whether the token is the first CUDA keyword in `[captures] __device__ (parameters)`.
bool marks_lambda(const Source& source, TokenIndex index) {
  const bool follows_attribute = source[source.partner(index - 1) + 1] == "[";
  return source.is_any(index, {marker::host, marker::device}) && source[index - 1] == "]" &&
         !follows_attribute;
}

bool is_in_device_function(const std::vector<Function>& functions, TokenIndex index) {
  return std::ranges::any_of(functions, [&](const Function& function) {
    return function.body < index && index < function.end;
  });
}

/// Whether the unit defines a kernel of CUB's other than the empty one, which every part of CUB
/// has.
bool includes_library_kernels(const TranslationUnit& unit) {
  return std::ranges::any_of(unit.outline.functions, [&](const Function& function) {
    return function.space == ExecutionSpace::global &&
           unit.source.file(function.body).find("/cub/device/") != std::string::npos;
  });
}

/// Whether the symbol is that of a kernel behind Thrust's or CUB's device-wide algorithms.
bool is_library_kernel(std::string_view symbol) {
  const std::string name = function_name(symbol);
  const auto starts_with = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return name.find("EmptyKernel") == std::string::npos &&
         std::ranges::any_of(std::array{"cub::", "thrust::", "_ZN3cub", "_ZN6thrust"}, starts_with);
}

/// The names of the __device__-only functions that the unit declares and does not define.
std::set<std::string, std::less<>> missing_device_functions(const TranslationUnit& unit) {
  const Source& source = unit.source;
  std::set<std::string, std::less<>> names;
  for (TokenIndex keyword = 0; keyword < source.size(); ++keyword) {
    if (source[keyword] != marker::device || source[keyword - 1] == marker::host) {
      continue;
    }
    TokenIndex index = skip_attributes(source, keyword + 1);
    while (index < source.size() && !source.is_any(index, {"(", ";", "{", "=", marker::host})) {
      index = skip_attributes(source, index + 1);
    }
    if (source[index] == "(") {
      names.emplace(source[index - 1]);
    }
  }
  for (const Function& function : unit.outline.functions) {
    names.erase(std::string(source[function.parameters - 1]));
  }
  return names;
}

}  // namespace

bool seems_to_need_nvcc(const TranslationUnit& device) {
  const Source& source = device.source;
  const std::vector<Function> functions = device_functions(device.outline);
  const bool has_library_kernels = includes_library_kernels(device);
  for (TokenIndex index = 0; index < source.size(); ++index) {
    if (source.origin(index) != Origin::user) {
      continue;
    }
    const bool names_algorithm = source[index] == "thrust" ||
                                 (source[index].starts_with("Device") && source[index + 1] == "::");
    if (((has_library_kernels && names_algorithm) || marks_lambda(source, index)) &&
        !is_in_device_function(functions, index)) {
      return true;
    }
  }
  return false;
}

bool has_kernels_that_need_nvcc(std::string_view ptx) {
  constexpr std::string_view directive = ".entry ";
  for (std::size_t at = ptx.find(directive); at != std::string_view::npos;
       at = ptx.find(directive, at)) {
    at += directive.size();
    const std::string_view symbol = ptx.substr(at, ptx.find_first_of("( \n", at) - at);
    const std::string name = function_name(symbol);
    const bool is_too_long_to_demangle = name.starts_with("_Z");
    if (is_library_kernel(symbol) || has_numbered_type(name) || is_too_long_to_demangle) {
      return true;
    }
  }
  return false;
}

bool has_kernels_that_need_nvcc(const Build& build) {
  if (std::ranges::any_of(build.kernels, is_library_kernel, &Kernel::gpu_symbol)) {
    return true;
  }
  // A kernel that was matched with no entry can run in an nvcc build only if an entry is left over.
  const ptx::Module gpu(build.ptx);
  const auto is_left_over = [&](const auto& named) {
    const ptx::Function& function = named.second;
    return function.is_entry && !function.name.starts_with("warpdiff_") &&
           std::ranges::count(build.kernels, function.name, &Kernel::gpu_symbol) == 0;
  };
  return std::ranges::count(build.kernels, "", &Kernel::gpu_symbol) != 0 &&
         std::ranges::any_of(gpu.functions(), is_left_over);
}

void refuse_calls_of_missing_device_functions(const CompileTask& task,
                                              const TranslationUnit& host) {
  const auto missing = missing_device_functions(host);
  const ElfFile object(task.folder / output::host_object);
  for (const std::string_view symbol : object.undefined_symbols()) {
    const std::string name = unqualified(without_parameters(function_name(symbol)));
    // In relocatable code, another source may define any function whose name is not reserved.
    if (missing.contains(name) && (!task.settings.options.relocatable || name.starts_with("__"))) {
      throw Error(fmt::format("the host has no definition of the device function `{}`", name));
    }
  }
}

void refuse_calls_of_gpu_functions(const std::filesystem::path& emulator_image,
                                   const std::string& ptx) {
  const ptx::Module gpu(ptx);
  const ElfFile image(emulator_image);
  for (const std::string_view symbol : image.undefined_symbols()) {
    const ptx::Function* function = gpu.find_function(symbol);
    if (function != nullptr && !function->is_defined) {
      throw Error(fmt::format("only a GPU has the function `{}`", symbol));
    }
  }
}

}  // namespace warpdiff::detail::tools
