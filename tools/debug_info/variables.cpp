#include <algorithm>
#include <map>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "tools/debug_info/debug_info.hpp"
#include "tools/debug_info/outputs.hpp"

namespace warpdiff::detail::tools {
namespace {

/// A key that is equal for g++'s and nvcc's symbols for one variable.
std::string matching_key(std::string_view symbol) {
  std::string key = function_name(symbol);
  if (is_local_static(symbol)) {
    // Statics of one name in one function differ in a suffix such as `_0`, which demangling drops.
    key += symbol.substr(symbol.find_last_not_of("_0123456789") + 1);
  }
  return key;
}

/// Whether a data object comes from the user's source. `type` is null if DWARF does not give one.
bool is_users(const ElfSymbol& symbol, const Type* type) {
  if (type != nullptr) {
    // The compile step declares an object of warpdiff's own for each __shared__ variable.
    return !type->name.starts_with("warpdiff::detail::");
  }
  // _ZT is for vtables and type information, and _ZG for guards and temporaries.
  const std::string_view name = symbol.name;
  return name.starts_with("_Z") && !name.starts_with("_ZT") && !name.starts_with("_ZG") &&
         !name.ends_with("__PRETTY_FUNCTION__") && !name.ends_with("__FUNCTION__") &&
         !name.ends_with("__func__");
}

Layout element_layout(const ElfSymbol& symbol, const Type* type) {
  if (type == nullptr || innermost_element(*type).size == 0) {
    return opaque_layout("byte", 1);
  }
  const Type& element = innermost_element(*type);
  // An initialiser for a flexible array member makes an object larger than its type.
  return symbol.size % element.size == 0 ? flatten(element)
                                         : opaque_layout(element.name, symbol.size);
}

/// nvcc's variables in global and constant memory, by matching_key(). An ambiguous key gives null.
std::map<std::string, const ptx::Variable*> variables_by_key(const ptx::Module& gpu) {
  std::map<std::string, const ptx::Variable*> variables;
  for (const auto& [name, variable] : gpu.variables()) {
    if (variable.space == ".global" || variable.space == ".const") {
      const auto [entry, is_new] = variables.try_emplace(matching_key(name));
      entry->second = is_new ? &variable : nullptr;
    }
  }
  return variables;
}

void add_gpu_side(const ptx::Variable& gpu, Variable& variable) {
  // The emulator's and the GPU's variable are copied to each other, so their sizes must be equal.
  if (gpu.size == variable.size) {
    variable.gpu_symbol = gpu.name;
  }
  variable.writable = variable.writable && gpu.space != ".const";
  variable.holds_addresses = variable.holds_addresses || gpu.holds_addresses;
}

}  // namespace

std::vector<Variable> read_variables(OpenedOutputs& opened) {
  const std::set<std::uint64_t> relocated = opened.emulator.file().relocated_addresses();
  auto gpu_variables = variables_by_key(opened.gpu);
  std::vector<Variable> variables;
  for (const ElfSymbol& symbol : opened.emulator.symbols()) {
    if (symbol.is_function || symbol.size == 0) {
      continue;
    }
    const Type* type = opened.emulator.type_of(symbol);
    if (!is_users(symbol, type)) {
      continue;
    }
    Variable variable{.name = variable_name(symbol.name),
                      .emulator_address = symbol.address,
                      .size = symbol.size,
                      .element = element_layout(symbol, type),
                      .writable = symbol.is_writable,
                      .holds_addresses = relocated.lower_bound(symbol.address) !=
                                         relocated.lower_bound(symbol.address + symbol.size)};
    if (const ptx::Variable* gpu = gpu_variables[matching_key(symbol.name)]) {
      add_gpu_side(*gpu, variable);
    }
    variables.push_back(std::move(variable));
  }
  std::ranges::stable_sort(variables, {}, &Variable::emulator_address);
  return variables;
}

void add_ptx_variables(const ptx::Module& gpu, std::vector<Variable>& variables) {
  for (const auto& [name, variable] : gpu.variables()) {
    // These prefixes are for string literals, nvcc's own tables, and vtables.
    const bool is_compilers =
        name.starts_with('$') || name.starts_with("__") || name.starts_with("_ZT");
    if ((variable.space == ".global" || variable.space == ".const") && !is_compilers &&
        variable.size != 0 && std::ranges::count(variables, name, &Variable::gpu_symbol) == 0) {
      variables.push_back({.name = variable_name(name),
                           .gpu_symbol = std::string(name),
                           .size = variable.size,
                           .element = opaque_layout("byte", 1),
                           .writable = variable.space == ".global",
                           .holds_addresses = variable.holds_addresses});
    }
  }
}

std::vector<HostCopy> find_host_copies(const std::filesystem::path& host_object,
                                       const std::string& ptx) {
  const ptx::Module module(ptx);
  auto gpu_variables = variables_by_key(module);
  const ElfFile file(host_object);
  std::vector<HostCopy> copies;
  for (const ElfSymbol& symbol : file.symbols()) {
    // Host code cannot name a static variable of a device function.
    if (symbol.is_function || is_local_static(symbol.name)) {
      continue;
    }
    const ptx::Variable* gpu = gpu_variables[matching_key(symbol.name)];
    if (gpu != nullptr && gpu->size == symbol.size && !symbol.name.starts_with("_ZT")) {
      copies.push_back({.symbol = std::string(symbol.name),
                        .is_local = symbol.is_local,
                        .size = symbol.size,
                        .name = variable_name(symbol.name),
                        .gpu_symbol = std::string(gpu->name),
                        .holds_addresses = gpu->holds_addresses,
                        .is_managed = symbol.section == ".data.warpdiff_managed",
                        .is_const = !symbol.is_writable});
    }
  }
  return copies;
}

}  // namespace warpdiff::detail::tools
