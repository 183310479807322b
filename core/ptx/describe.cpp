#include "core/ptx/describe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "core/model/serial.hpp"
#include "core/ptx/inferred_types.hpp"
#include "core/ptx/link.hpp"
#include "core/ptx/source_lines.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

void note_features(const Statement& statement, Kernel& kernel) {
  kernel.syncs_warps |= statement.has_opcode("bar") && statement.has_modifier(".warp");
  kernel.uses_async_proxy |= statement.has_opcode("wgmma") || statement.has_modifier(".bulk");
  kernel.is_asynchronous |= kernel.uses_async_proxy || statement.has_modifier(".async") ||
                            statement.has_opcode("mbarrier") ||
                            (statement.has_opcode("barrier") && statement.has_modifier(".cluster"));
}

/// The three sizes that follow a directive in a kernel's header. Empty if it has no such directive.
std::vector<unsigned> extent_after(std::string_view directive, const Function& entry) {
  std::vector<unsigned> sizes;
  auto token = std::ranges::find(entry.header, directive, &Token::text);
  for (; entry.header.end() - token > 1 && (sizes.empty() || token->is(",")); token += 2) {
    sizes.push_back(static_cast<unsigned>(integer_value(token[1])));
  }
  sizes.resize(sizes.empty() ? 0 : 3, 1);
  return sizes;
}

/// False for what the compiler made itself, and kernels only read: strings, vtables, the first
/// values of local arrays, and the maths library's tables.
bool is_users_variable(const Variable& variable) {
  const auto made_by_compiler = [&](std::string_view prefix) {
    return variable.name.starts_with(prefix);
  };
  return (variable.space == ".global" || variable.space == ".const") && variable.size != 0 &&
         !variable.declaration.front().is(".extern") &&
         std::ranges::none_of(Spellings{"$", "_$_", "__unnamed_", "__const_$", "__cudart_", "_ZT"},
                              made_by_compiler);
}

Kernel described_kernel(const Module& module, const Function& entry, Build& build) {
  // A name without the hash of the source's path keeps recordings valid in another folder.
  Kernel kernel = named_kernel(function_name(entry.name));
  if (kernel.name.starts_with("_Z")) {
    kernel.display_name = outline_of_symbol(kernel.name);
  }
  if (find_kernel(build, kernel.name) != nullptr) {
    kernel.name = entry.name;
  }
  kernel.parameters = infer_types(module, entry, build);
  Resources& resources = kernel.resources[build.architecture];
  for (const Variable* variable :
       describe_code(module, entry, build.variables, "", kernel).variables) {
    resources.static_shared_bytes += variable->space == ".shared" ? variable->size : 0;
  }
  return kernel;
}

}  // namespace

std::string code_hash(const Reach& reach, std::string_view ptxas_options) {
  return digest(bytes_of(fmt::format("{}\n{}", ptxas_options, reach.canonical_text)));
}

Reach describe_code(const Module& module, const Function& entry,
                    std::span<const core::Variable> variables, std::string_view ptxas_options,
                    Kernel& kernel) {
  kernel.gpu_symbol = entry.name;
  kernel.max_threads = static_cast<int>(std::min<std::size_t>(entry.max_threads, INT_MAX));
  kernel.block_size = extent_after(".reqntid", entry);
  // With __block_size__, a grid counts clusters and not blocks.
  if (std::ranges::count(entry.header, ".blocksareclusters", &Token::text) == 0) {
    kernel.cluster_size = extent_after(".reqnctapercluster", entry);
  }
  Reach reach = reach_of(module, entry);
  if (std::ranges::any_of(reach.functions, is_in_device_runtime, &Function::name)) {
    kernel.problem = "it launches kernels or calls the runtime API, which is dynamic parallelism";
  }
  for (const Function* function : reach.functions) {
    for (const Statement& statement : function->body) {
      note_features(statement, kernel);
    }
  }
  kernel.code_hash = code_hash(reach, ptxas_options);
  for (const Variable* reached : reach.variables) {
    const auto variable = std::ranges::find(variables, reached->name, &core::Variable::gpu_symbol);
    if (variable != variables.end()) {
      kernel.variables.push_back(variable - variables.begin());
    }
  }
  return reach;
}

std::vector<std::string> describe_build(Build& build) {
  const Module module(build.ptx);
  for (const auto& [name, variable] : module.variables()) {
    if (is_users_variable(variable)) {
      build.variables.push_back({.name = variable_name(name),
                                 .gpu_symbol = std::string(name),
                                 .size = variable.size,
                                 .element = opaque_layout("byte", 1),
                                 .writable = variable.space == ".global",
                                 .holds_addresses = variable.holds_addresses});
    }
  }
  for (const auto& [name, function] : module.functions()) {
    if (function.is_entry && function.is_defined) {
      build.kernels.push_back(described_kernel(module, function, build));
    }
  }
  std::vector<std::string> paths;
  for (const auto& [number, path] : module.files()) {
    paths.push_back(unescaped_path(path));
  }
  return paths;
}

}  // namespace warpdiff::detail::inline core::ptx
