#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "core/ptx/describe.hpp"
#include "tools/debug_info/debug_info.hpp"
#include "tools/debug_info/outputs.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The functions in one pass's output among which a kernel is looked for.
template <class Function>
struct Candidates {
  std::vector<const Function*> functions;
  std::vector<std::string> names;

  void add(const Function& function) {
    functions.push_back(&function);
    names.push_back(function_name(function.name));
  }
};

Candidates<ptx::Function> gpu_candidates(const ptx::Module& gpu) {
  Candidates<ptx::Function> candidates;
  for (const auto& [name, function] : gpu.functions()) {
    if (function.is_entry && function.is_defined) {
      candidates.add(function);
    }
  }
  return candidates;
}

Candidates<ElfSymbol> emulator_candidates(const CompiledFile& emulator) {
  Candidates<ElfSymbol> candidates;
  for (const ElfSymbol& symbol : emulator.symbols()) {
    const bool is_clone = symbol.name.find('.') != std::string_view::npos;
    if (symbol.is_function && !is_clone) {
      candidates.add(symbol);
    }
  }
  return candidates;
}

std::string matching_problem(const Match& match, std::string_view place) {
  if (match.outcome == Match::Outcome::missing) {
    return fmt::format(
        "{} has no such kernel; its definition, its instantiation and its template arguments "
        "must not depend on __CUDA_ARCH__ or on which compiler reads them",
        place);
  }
  if (match.outcome == Match::Outcome::ambiguous) {
    return fmt::format(
        "it cannot be told apart from another kernel of the same name in {}; give it a name of "
        "its own",
        place);
  }
  return {};
}

std::string problem_of(const MarkedFunction& kernel, const Match& gpu, const Match& emulator) {
  if (has_numbered_type(kernel.name)) {
    return "its type involves a lambda or an unnamed type, which g++ and nvcc number differently; "
           "use a named struct at namespace scope";
  }
  if (gpu.outcome != Match::Outcome::found) {
    return matching_problem(gpu, "nvcc's output");
  }
  if (kernel.symbol == nullptr) {
    return "the host compiler kept no copy of it, since nothing takes its address";
  }
  return matching_problem(emulator, "the emulator image");
}

void read_parameters(const std::vector<TypedParameter>& host,
                     const std::vector<TypedParameter>& emulator,
                     const std::vector<ptx::Variable>& gpu, Kernel& kernel) {
  if (host.size() != gpu.size() || host.size() != emulator.size()) {
    kernel.problem =
        fmt::format("the number of its parameters is {} on the host and {} on the device",
                    host.size(), host.size() != gpu.size() ? gpu.size() : emulator.size());
    return;
  }

  ConflictFinder finder;
  std::vector<LayoutConflict> with_nvcc;
  for (std::size_t index = 0; index < host.size(); ++index) {
    const Type& type = *host[index].type;
    const std::size_t gpu_size = gpu[index].size;
    const std::string subject =
        kernel.is_functor ? "the functor" : fmt::format("parameter `{}`", host[index].name);
    const bool is_known = type.form != Type::Form::unknown;
    kernel.parameters.push_back({host[index].name,
                                 is_known ? flatten(type) : opaque_layout(type.name, gpu_size),
                                 emulator[index].is_restrict});
    finder.compare(type, *emulator[index].type, subject);
    if (is_known && type.size != gpu_size) {
      with_nvcc.push_back(
          {type.name, type.size, gpu_size, size_difference(subject, type.size, gpu_size)});
    }
  }

  // PTX gives only sizes, so a type's more detailed conflict with the emulator is preferred.
  kernel.layout_conflicts = finder.conflicts();
  for (const LayoutConflict& conflict : with_nvcc) {
    if (std::ranges::count(kernel.layout_conflicts, conflict.type, &LayoutConflict::type) == 0) {
      kernel.layout_conflicts.push_back(conflict);
    }
  }
}

void read_code(const OpenedOutputs& opened, const ptx::Function& entry,
               const std::vector<Variable>& variables, Kernel& kernel) {
  ptx::describe_code(opened.gpu, entry, variables, opened.ptxas_options, kernel);
  for (const auto& [architecture, table] : opened.resources) {
    if (const auto found = table.find(entry.name); found != table.end()) {
      kernel.resources[architecture] = found->second;
    }
  }
}

}  // namespace

std::vector<Kernel> read_kernels(OpenedOutputs& opened, const std::vector<MarkedFunction>& kernels,
                                 const std::vector<Variable>& variables) {
  std::vector<std::string> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &MarkedFunction::name);
  const Candidates<ptx::Function> gpu = gpu_candidates(opened.gpu);
  const std::vector<Match> on_gpu = match_functions(names, gpu.names);

  // The emulator image also holds __device__ functions, which may overload a kernel's name. nvcc's
  // name for the kernel picks the right overload, because both passes define __CUDA_ARCH__.
  const Candidates<ElfSymbol> emulator = emulator_candidates(opened.emulator);
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    if (on_gpu[index].outcome == Match::Outcome::found &&
        std::ranges::count(emulator.names, gpu.names[on_gpu[index].index]) != 0) {
      names[index] = gpu.names[on_gpu[index].index];
    }
  }
  const std::vector<Match> in_emulator = match_functions(names, emulator.names);

  std::vector<Kernel> described;
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    Kernel& kernel = described.emplace_back(named_kernel(kernels[index].name));
    kernel.problem = problem_of(kernels[index], on_gpu[index], in_emulator[index]);
    if (kernel.problem.empty()) {
      const ptx::Function& entry = *gpu.functions[on_gpu[index].index];
      const ElfSymbol& function = *emulator.functions[in_emulator[index].index];
      kernel.emulator_address = function.address;
      const std::vector<TypedParameter> host = opened.host.parameters_of(*kernels[index].symbol);
      read_parameters(host, opened.emulator.parameters_of(function), entry.parameters, kernel);
      read_code(opened, entry, variables, kernel);
    }
  }
  return described;
}

}  // namespace warpdiff::detail::tools
