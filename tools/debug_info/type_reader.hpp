#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/os/elf/dwarf.hpp"
#include "core/os/elf/elf_file.hpp"
#include "tools/debug_info/types.hpp"

namespace warpdiff::detail {

/// Finds the DWARF entry of a symbol. The search is by address, because g++ records no symbol name
/// for a function or variable with internal linkage.
class DebugIndex {
 public:
  explicit DebugIndex(const ElfFile& file);

  [[nodiscard]] std::optional<Die> find(const ElfSymbol& symbol) const;
  /// The constants with this unqualified name whose entries have a value and no address.
  [[nodiscard]] std::vector<Die> constants_named(std::string_view name) const;
  /// The namespaces and classes around a type, such as "geometry::Mesh::".
  [[nodiscard]] std::string scope_of(const Die& type) const;

 private:
  void add_children(const Die& parent);
  void add_variable(const Die& variable);

  std::unordered_map<std::uint64_t, Die> by_address_;
  std::unordered_map<std::string_view, std::vector<Die>> constants_;
  /// The enclosing scope of each namespace and type, by Die::identity().
  std::unordered_map<const void*, Die> parents_;
};

/// Turns one file's DWARF types into Types, which live as long as the reader.
class TypeReader {
 public:
  explicit TypeReader(const DebugIndex& index) : index_(index) {}
  TypeReader(const TypeReader&) = delete;
  TypeReader& operator=(const TypeReader&) = delete;

  /// The type of a variable or parameter.
  const Type& type_of(const Die& entry);
  /// A function's parameters, with packs expanded. An unnamed parameter is named by position: "#2".
  std::vector<TypedParameter> parameters_of(const Die& function);

 private:
  /// A pointer whose target type has not been read yet. Targets are read last, because a target may
  /// be the very type that is being read.
  struct OpenPointer {
    Type* pointer;
    Die die;
  };

  const Type& read_type_of(const Die& entry);
  [[nodiscard]] std::string name_of_type(const Die& entry) const;
  void read(const Die& die, Type& type);
  void read_base(const Die& die, Type& type);
  void read_array(const Die& die, Type& type);
  void read_record(const Die& die, Type& type);
  std::optional<Member> read_member(const Die& die);
  void make_complex(Type& type);

  const DebugIndex& index_;
  const Type void_{.name = "void"};
  std::deque<Type> types_;
  std::unordered_map<const void*, const Type*> by_identity_;
  std::vector<OpenPointer> open_pointers_;
};

}  // namespace warpdiff::detail
