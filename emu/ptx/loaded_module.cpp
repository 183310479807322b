#include "emu/ptx/loaded_module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include <warpdiff/error.hpp>

#include "core/model/demangled_names.hpp"
#include "core/ptx/origins.hpp"
#include "core/ptx/reach.hpp"
#include "emu/engine/random.hpp"
#include "emu/ptx/constants.hpp"
#include "emu/ptx/decoder.hpp"
#include "emu/ptx/device_heap.hpp"
#include "emu/ptx/ptx_executor.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr int function_tag_shift = 48;
constexpr Address function_tag = Address{0x7fc0} << function_tag_shift;
constexpr std::size_t most_variable_bytes = std::size_t{1} << 38;
/// The stack that a kernel which makes calls gets for recursion and for calls through pointers.
constexpr std::size_t spare_stack_bytes = std::size_t{32} << 10;

/// PTX declares a shared array as bytes. Its elements are taken to be as large as the smallest
/// scalar that the function loads or stores through it.
std::size_t element_bytes_of(const ptx::Variable& variable, const ptx::Function& user) {
  constexpr std::size_t widest = 8;
  const ptx::VariablesByName origins = ptx::address_origins(user, {{variable.name, &variable}});
  std::size_t smallest = widest + 1;
  for (const ptx::Statement& statement : user.body) {
    for (const ptx::Operand& operand : statement.operands) {
      const auto parts = operand.address_parts();
      if (parts && origins.contains(parts->base) && ptx::type_size(statement.modifiers) != 0) {
        smallest = std::min<std::size_t>(smallest, scalar_type_of(statement.modifiers).bits / 8);
      }
    }
  }
  return smallest >= 1 && smallest <= widest
             ? smallest
             : std::min(alignment_of(variable.declaration), word_size);
}

struct Registry {
  std::mutex mutex;
  std::map<const Build*, LoadedModule> modules;
  /// Every module's variables lie between these two addresses.
  std::atomic<Address> lowest = ~Address{0};
  std::atomic<Address> highest = 0;
};

Registry& registry() {
  static auto& only = *new Registry;
  return only;
}

}  // namespace

bool is_ptx_address(Address word) {
  if (DeviceHeap::contains(word)) {
    return true;
  }
  Registry& loaded = registry();
  if ((word ^ function_tag) >> function_tag_shift != 0 &&
      (word < loaded.lowest || word >= loaded.highest)) {
    return false;
  }
  const std::scoped_lock lock(loaded.mutex);
  return std::ranges::any_of(loaded.modules,
                             [&](const auto& entry) { return entry.second.owns(word); });
}

LoadedModule& LoadedModule::of(const Build& build) {
  Registry& loaded = registry();
  const std::scoped_lock lock(loaded.mutex);
  LoadedModule& module = loaded.modules.try_emplace(&build, build).first->second;
  if (const AddressRange variables = module.memory_.range(); variables.size != 0) {
    loaded.lowest = std::min(loaded.lowest.load(), variables.begin);
    loaded.highest = std::max(loaded.highest.load(), variables.end());
  }
  return module;
}

LoadedModule::LoadedModule(const Build& build) : text_(build.ptx), syntax_(text_) {
  for (const auto& [name, function] : syntax_.functions()) {
    functions_[address_of_function(name)] = &function;
  }
  const auto add_if_static = [&](const ptx::Variable& variable) {
    if (variable.space == ".global" || variable.space == ".const") {
      by_symbol_[variable.name] = &add_storage(variable.name, variable.size, &variable);
    }
  };
  for (const auto& [name, variable] : syntax_.variables()) {
    add_if_static(variable);
  }
  for (const auto& [name, function] : syntax_.functions()) {
    for (const ptx::Statement& statement : function.body) {
      std::ranges::for_each(statement.declared, add_if_static);
    }
  }
  for (const Variable& variable : build.variables) {
    const auto known = by_symbol_.find(variable.gpu_symbol);
    const bool is_known = known != by_symbol_.end() && known->second->object.size == variable.size;
    Storage& storage = is_known ? *known->second : add_storage({}, variable.size, nullptr);
    storage.is_listed = true;
    by_variable_[&variable] = &storage;
  }

  if (!storage_.empty()) {
    memory_ = Mapping(storage_.back().object.begin + storage_.back().object.size + variable_gap);
  }
  for (Storage& storage : storage_) {
    storage.object.begin += memory_.range().begin;
    storage.object.identity = storage.object.begin;
  }
  for (Storage& storage : storage_) {
    storage.initial = Contents(storage.object.size, 0);
    if (storage.declared != nullptr) {
      initialise(storage);
    }
  }
}

/// The object's `begin` is an offset until the memory has been mapped.
LoadedModule::Storage& LoadedModule::add_storage(std::string_view name, std::size_t size,
                                                 const ptx::Variable* declared) {
  if (size > most_variable_bytes) {
    throw Error(fmt::format("warpdiff: the PTX variable `{}` is larger than any GPU", name));
  }
  const Address end =
      storage_.empty() ? 0 : storage_.back().object.begin + storage_.back().object.size;
  const Address begin = (end + 2 * variable_gap - 1) / variable_gap * variable_gap;
  return storage_.emplace_back(Storage{{.begin = begin,
                                        .size = size,
                                        .space = Space::constant,
                                        .name = name.starts_with("$str") ? "string literal" : name},
                                       declared});
}

void LoadedModule::initialise(Storage& storage) const {
  const ptx::Tokens declaration = storage.declared->declaration;
  const auto equals = std::ranges::find(declaration, "=", &ptx::Token::text);
  if (equals == declaration.end()) {
    return;
  }
  const ValueType type = scalar_type_of({declaration.begin(), equals});
  const std::size_t bytes = std::clamp<std::size_t>(type.bits / 8, 1, sizeof(std::uint64_t));
  const SymbolAddress symbol_address = [&](std::string_view name) {
    return address_of_symbol(name).value_or(0);
  };
  std::size_t offset = 0;
  const auto is_separator = [](const ptx::Token& token) { return token.is_any({"{", "}", ","}); };
  for (auto first = equals + 1; first != declaration.end();) {
    const auto last = std::find_if(first, declaration.end(), is_separator);
    if (first != last && offset + bytes <= storage.object.size) {
      const std::uint64_t value = constant_bits({first, last}, type, symbol_address);
      std::memcpy(pointer_at(storage.object.begin + offset), &value, bytes);
      offset += bytes;
    }
    first = first == last ? last + 1 : last;
  }
  storage.initial.write(0, {pointer_at(storage.object.begin), offset});
}

Address LoadedModule::address_of_function(std::string_view name) {
  std::uint64_t hash = 0;
  for (const char letter : name) {
    hash = mix(hash, static_cast<unsigned char>(letter));
  }
  // A pointer to a member function uses the lowest bit to mark a virtual one.
  return function_tag | (hash >> 20 << 4);
}

const ptx::Function* LoadedModule::function_at(Address address) const {
  const auto found = functions_.find(address);
  return found != functions_.end() ? found->second : nullptr;
}

const DecodedFunction& LoadedModule::decoded(const ptx::Function& function) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<const DecodedFunction>& known = decoded_[&function];
  if (!known) {
    known = decode(function, *this);
  }
  return *known;
}

std::size_t LoadedModule::stack_bytes(const ptx::Function& kernel) {
  const std::scoped_lock lock(mutex_);
  if (!decoded(kernel).makes_calls) {
    return decoded(kernel).frame_bytes;
  }
  std::size_t& bytes = stack_bytes_[&kernel];
  if (bytes == 0) {
    bytes = spare_stack_bytes;
    for (const ptx::Function* function : ptx::reach_of(syntax_, kernel).functions) {
      bytes += function->is_defined ? decoded(*function).frame_bytes : 0;
    }
  }
  return bytes;
}

std::optional<Address> LoadedModule::address_of_symbol(std::string_view name) const {
  if (const ptx::Function* function = syntax_.find_function(name)) {
    return address_of_function(function->name);
  }
  const auto found = by_symbol_.find(name);
  return found != by_symbol_.end() ? std::optional(found->second->object.begin) : std::nullopt;
}

Fault LoadedModule::wild_pointer_fault(const Attempt& attempt) const {
  if (is_ptx_address(attempt.address) && !owns(attempt.address)) {
    return fault::Unsupported{Feature::named,
                              "a pointer to a device function or variable of another source file"};
  }
  return fault::BadPointer{attempt, fact::InvalidPointer::Is::never_allocated};
}

Address LoadedModule::address_of(const Variable& variable) const {
  return by_variable_.at(&variable)->object.begin;
}

const Contents& LoadedModule::initial_bytes(const Variable& variable) const {
  return by_variable_.at(&variable)->initial;
}

const LoadedModule::Storage* LoadedModule::storage_near(Address address) const {
  if (!memory_.range().contains(address)) {
    return nullptr;
  }
  const auto after =
      std::ranges::upper_bound(storage_, address + variable_gap / 2, {},
                               [](const Storage& storage) { return storage.object.begin; });
  return after != storage_.begin() ? &after[-1] : nullptr;
}

const MemoryObject* LoadedModule::literal_near(Address address) const {
  const Storage* storage = storage_near(address);
  return storage != nullptr && !storage->is_listed ? &storage->object : nullptr;
}

bool LoadedModule::is_in_constant_bank(Address address) const {
  const Storage* storage = storage_near(address);
  return storage != nullptr && storage->declared != nullptr && storage->declared->space == ".const";
}

const SharedDeclaration& LoadedModule::shared_declaration(const ptx::Variable& variable,
                                                          const ptx::Function& user) {
  const std::scoped_lock lock(mutex_);
  // Each function may use dynamic shared memory with elements of its own.
  const auto [entry, is_new] =
      shared_.try_emplace({&variable, variable.size == 0 ? &user : nullptr});
  auto& [name, declaration] = entry->second;
  if (is_new) {
    name = unqualified(variable_name(variable.name));
    declaration = {name.c_str(), variable.size, element_bytes_of(variable, user)};
  }
  return declaration;
}

}  // namespace warpdiff::detail::emu
