#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/os/elf/dwarf.hpp"
#include "core/os/elf/elf_file.hpp"

namespace warpdiff::detail {

/// Leads from a file's symbols to their debug information. It goes by address, since g++ records
/// no symbol names for things of internal linkage.
class DebugIndex {
 public:
  explicit DebugIndex(const ElfFile& file);

  [[nodiscard]] std::optional<Die> find(const ElfSymbol& symbol) const;
  /// The constants of one unqualified name whose entries give a value in place of an address.
  [[nodiscard]] std::vector<Die> constants_named(std::string_view name) const;
  /// The namespaces and classes around a type, such as "geometry::Mesh::".
  [[nodiscard]] std::string scope_of(const Die& type) const;

 private:
  void add_children(const Die& parent);
  void add_variable(const Die& variable);

  std::unordered_map<std::uint64_t, Die> by_address_;
  std::unordered_map<std::string_view, std::vector<Die>> constants_;
  /// Of namespaces and types, by identity.
  std::unordered_map<const void*, Die> parents_;
};

}  // namespace warpdiff::detail
