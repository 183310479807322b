#include "harness/context/nvcc_modules.hpp"

#include <fatbinary_section.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>

#include "core/model/demangled_names.hpp"
#include "core/os/loaded_file.hpp"
#include "harness/context/memory/device_variables.hpp"
#include "harness/context/nvcc_image.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The bytes from an address to the end of its segment, so that a damaged length cannot lead a
/// reader into unmapped memory. Empty if no loaded file holds the address.
ByteView rest_of_segment(const void* start) {
  const Address address = address_of(start);
  if (const std::optional<LoadedFile> file = LoadedFile::holding(address)) {
    for (const AddressRange segment : file->segments) {
      if (segment.contains(address)) {
        return {pointer_at(address), segment.end() - address};
      }
    }
  }
  return {};
}

struct NvccModule {
  /// Makes the image and the variables' records, the first time that it is called.
  const Image& load() {
    std::call_once(loaded, [this] {
      image = make_image(code());
      for (const NvccVariable& variable : variables) {
        add_record(variable);
      }
    });
    return image;
  }

  [[nodiscard]] NvccCode code() const {
    NvccCode found{.file = LoadedFile::name_at(address_of(wrapper)),
                   .kernel_symbols = kernel_symbols};
    if (wrapper->magic != FATBINC_MAGIC || wrapper->version > FATBINC_LINK_VERSION) {
      return found;
    }
    found.fat_binary = rest_of_segment(wrapper->data);
    if (wrapper->version == FATBINC_LINK_VERSION) {
      for (auto* const* part = static_cast<void* const*>(wrapper->filename_or_fatbins);
           part != nullptr && *part != nullptr; ++part) {
        found.linked_parts.push_back(rest_of_segment(*part));
      }
    }
    return found;
  }

  void add_record(const NvccVariable& variable) {
    // A managed variable has pages of its own, so that they can be protected.
    constexpr std::align_val_t managed_alignment{emu::page_bytes};
    const std::vector<Variable>& described = image.builds.front().variables;
    const auto own = std::ranges::find(described, variable.gpu_symbol, &Variable::gpu_symbol);
    records.push_back(
        {.host_copy = variable.is_managed
                          ? new (managed_alignment) char[variable.size + emu::page_bytes]{}
                          : variable.stand_in,
         .size = variable.size,
         .gpu_symbol = variable.gpu_symbol.c_str(),
         .name = names.emplace_back(variable_name(variable.gpu_symbol)).c_str(),
         .is_managed = variable.is_managed,
         .holds_addresses = own != described.end() && own->holds_addresses});
    add_variable_record(records.back(), &image);
  }

  const __fatBinC_Wrapper_t* wrapper = nullptr;
  std::vector<std::string> kernel_symbols;
  std::vector<NvccVariable> variables;
  std::once_flag loaded;
  Image image;
  /// One for each of `variables`, once the module is loaded.
  std::deque<VariableRecord> records;
  std::deque<std::string> names;
};

/// A kernel or a variable, as an index into its module's list.
struct ModuleMember {
  NvccModule* module = nullptr;
  std::size_t index = 0;
};

struct ModuleTable {
  using Members = std::unordered_map<const void*, ModuleMember>;

  /// Never destroyed, because static destructors may still launch.
  static ModuleTable& get() {
    static auto& table = *new ModuleTable;
    return table;
  }

  std::optional<ModuleMember> find(const Members& members, const void* stand_in) {
    const std::scoped_lock lock(mutex);
    const auto found = members.find(stand_in);
    return found == members.end() ? std::nullopt : std::optional(found->second);
  }

  std::mutex mutex;
  std::deque<NvccModule> modules;
  std::map<ModuleHandle, NvccModule*> by_handle;
  Members kernels;
  Members variables;
};

/// Calls `use` under the table's lock, unless the handle is unknown.
void with_module(ModuleHandle handle, const auto& use) {
  ModuleTable& table = ModuleTable::get();
  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.by_handle.find(handle); found != table.by_handle.end()) {
    use(table, *found->second);
  }
}

}  // namespace

void add_module(ModuleHandle module, const void* wrapper) {
  ModuleTable& table = ModuleTable::get();
  const std::scoped_lock lock(table.mutex);
  table.modules.emplace_back().wrapper = static_cast<const __fatBinC_Wrapper_t*>(wrapper);
  table.by_handle[module] = &table.modules.back();
}

void add_kernel(ModuleHandle module, const void* stand_in, const char* gpu_symbol) {
  with_module(module, [&](ModuleTable& table, NvccModule& own) {
    // Several modules may have an instance of one template, whose stand-ins the linker merges.
    table.kernels.try_emplace(stand_in, ModuleMember{&own, own.kernel_symbols.size()});
    own.kernel_symbols.emplace_back(gpu_symbol);
  });
}

void add_variable(ModuleHandle module, NvccVariable variable) {
  with_module(module, [&](ModuleTable& table, NvccModule& own) {
    // With relocatable code, each source that declares a variable registers it.
    const auto [entry, is_new] =
        table.variables.try_emplace(variable.stand_in, ModuleMember{&own, own.variables.size()});
    if (is_new) {
      own.variables.push_back(std::move(variable));
    } else if (entry->second.module == &own) {
      std::size_t& size = own.variables[entry->second.index].size;
      size = std::max(size, variable.size);
    }
  });
}

void remove_module(ModuleHandle module) {
  with_module(module, [&](ModuleTable& table, const NvccModule& own) {
    const auto is_own = [&](const auto& entry) { return entry.second.module == &own; };
    std::erase_if(table.kernels, is_own);
    std::erase_if(table.variables, is_own);
    table.by_handle.erase(module);
  });
}

std::optional<emu::KernelIdentity> find_nvcc_kernel(const void* stand_in) {
  ModuleTable& table = ModuleTable::get();
  const std::optional<ModuleMember> member = table.find(table.kernels, stand_in);
  if (!member) {
    return std::nullopt;
  }
  const Image& image = member->module->load();
  const Kernel& kernel =
      *std::ranges::find(image.builds.front().kernels,
                         member->module->kernel_symbols[member->index], &Kernel::gpu_symbol);
  emu::KernelIdentity identity{&image, kernel.name};
  for (const Parameter& parameter : kernel.parameters) {
    identity.sizes.push_back(parameter.layout.size);
  }
  return identity;
}

void load_module_of_variable(const void* stand_in) {
  ModuleTable& table = ModuleTable::get();
  if (const std::optional<ModuleMember> member = table.find(table.variables, stand_in)) {
    member->module->load();
  }
}

void load_managed_variables(ModuleHandle module) {
  NvccModule* found = nullptr;
  with_module(module, [&](ModuleTable& /*table*/, NvccModule& own) { found = &own; });
  if (found == nullptr) {
    return;
  }
  found->load();
  for (std::size_t index = 0; index < found->variables.size(); ++index) {
    if (const NvccVariable& variable = found->variables[index]; variable.is_managed) {
      *static_cast<void**>(variable.stand_in) = found->records[index].host_copy;
    }
  }
}

}  // namespace warpdiff::detail::harness
