#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/model/image.hpp"
#include "core/ptx/module.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/memory_object.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

/// The gap between two variables, which is also their alignment.
inline constexpr std::size_t variable_gap = std::size_t{1} << 21;

/// A build's PTX, ready to run. It lasts as long as the process, and any thread may use it.
class LoadedModule {
 public:
  /// Loads the build on first use. Throws Error if its PTX cannot be parsed.
  static LoadedModule& of(const Build& build);

  explicit LoadedModule(const Build& build);

  [[nodiscard]] const ptx::Module& syntax() const { return syntax_; }

  /// A function's address is a tag and a hash of its name, so it is the same in every process.
  static Address address_of_function(std::string_view name);
  /// Null if the address is not that of one of the module's functions.
  [[nodiscard]] const ptx::Function* function_at(Address address) const;
  /// Whether the address is that of one of the module's functions, or lies among its variables.
  [[nodiscard]] bool owns(Address address) const {
    return memory_.range().contains(address) || function_at(address) != nullptr;
  }
  /// Decodes the function on first use. It must have a body.
  const DecodedFunction& decoded(const ptx::Function& function);
  /// The local memory that each thread of a kernel is given.
  std::size_t stack_bytes(const ptx::Function& kernel);

  /// The address of a function, or of a .global or .const variable.
  [[nodiscard]] std::optional<Address> address_of_symbol(std::string_view name) const;
  [[nodiscard]] Address address_of(const Variable& variable) const;
  [[nodiscard]] const Contents& initial_bytes(const Variable& variable) const;
  /// The variable that an address lies in or beside, if Build::variables does not list it. Such
  /// variables are string literals and other constants.
  [[nodiscard]] const MemoryObject* literal_near(Address address) const;
  [[nodiscard]] bool is_in_constant_bank(Address address) const;

  /// The fault of an access or a call to an address at which the launch has nothing.
  [[nodiscard]] Fault wild_pointer_fault(const Attempt& attempt) const;

  /// Describes a .shared variable that `user` declares or refers to.
  const SharedDeclaration& shared_declaration(const ptx::Variable& variable,
                                              const ptx::Function& user);

 private:
  struct Storage {
    MemoryObject object;
    /// Null for a variable that only the source executor has.
    const ptx::Variable* declared = nullptr;
    bool is_listed = false;
    Contents initial{0, 0};
  };

  Storage& add_storage(std::string_view name, std::size_t size, const ptx::Variable* declared);
  [[nodiscard]] const Storage* storage_near(Address address) const;
  void initialise(Storage& storage) const;

  /// A copy, since the views in `syntax_` must outlive a build that a test destroys.
  std::string text_;
  ptx::Module syntax_;
  std::unordered_map<Address, const ptx::Function*> functions_;
  Mapping memory_;
  /// In rising order of address.
  std::deque<Storage> storage_;
  std::unordered_map<std::string_view, Storage*> by_symbol_;
  std::unordered_map<const Variable*, const Storage*> by_variable_;

  /// Guards the members below. Decoding a function asks for shared declarations.
  std::recursive_mutex mutex_;
  std::unordered_map<const ptx::Function*, std::unique_ptr<const DecodedFunction>> decoded_;
  std::unordered_map<const ptx::Function*, std::size_t> stack_bytes_;
  std::map<std::pair<const ptx::Variable*, const ptx::Function*>,
           std::pair<std::string, SharedDeclaration>>
      shared_;
};

}  // namespace warpdiff::detail::emu
