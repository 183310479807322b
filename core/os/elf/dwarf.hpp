#pragma once

// warpdiff's one reader of DWARF debug information: the tree of entries, from which the compile
// step reads types, and the source lines of code addresses, which reports show.

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <iterator>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/os/elf/elf_file.hpp"

namespace warpdiff::detail::inline core {

/// A debugging information entry (DIE), valid as long as its ElfFile. An attribute that the entry
/// lacks is also looked for in the entry's declaration and abstract origin.
class Die {
 public:
  class Children;

  explicit Die(const Dwarf_Die& die) : die_(die) {}

  /// A key that is equal for all copies of one entry.
  [[nodiscard]] const void* identity() const { return die_.addr; }
  [[nodiscard]] int tag() const { return dwarf_tag(&die_); }
  /// Empty if the entry has no name.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] Children children() const;

  [[nodiscard]] bool has(unsigned attribute) const;
  [[nodiscard]] std::optional<std::uint64_t> number(unsigned attribute) const;
  [[nodiscard]] std::optional<Die> reference(unsigned attribute) const;

  /// The machine code of a function or block, which may be in several pieces.
  [[nodiscard]] std::vector<AddressRange> code_ranges() const;
  /// The address of a variable, if the variable has static storage.
  [[nodiscard]] std::optional<Address> static_address() const;

  /// The entry as libdw's functions take it.
  [[nodiscard]] Dwarf_Die* raw() const { return &die_; }

 private:
  /// Mutable because libdw caches decoded data in the entry.
  mutable Dwarf_Die die_;
};

/// An entry's children, for a range-based for loop. The object is its own iterator.
class Die::Children {
 public:
  explicit Children(const Die& parent) : status_(dwarf_child(parent.raw(), &child_)) {}

  [[nodiscard]] Children begin() const { return *this; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  Die operator*() const { return Die(child_); }
  void operator++() { status_ = dwarf_siblingof(&child_, &child_); }
  bool operator==(std::default_sentinel_t /*end*/) const { return status_ != 0; }

 private:
  Dwarf_Die child_{};
  int status_;
};

/// The root entries of a file's debug information. Empty if the file has none.
std::vector<Die> compilation_units(const ElfFile& file);

/// The paths of the source files that contributed code which the linker kept.
std::set<std::string> files_with_code(const ElfFile& file);

/// One level of a call stack, in source terms.
struct Frame {
  std::string file;
  int line = 0;
  int column = 0;
  std::string function;

  bool operator==(const Frame&) const = default;
};

/// Finds the source lines of code addresses in a linked file. Thread-safe. The debug information is
/// first read when it is needed.
class Symbolizer {
 public:
  explicit Symbolizer(ElfFile file) : file_(std::move(file)) {}

  /// The place of the call that returns to an address in the file, followed by the inlined calls
  /// that led there. Empty if the debug information does not cover the address.
  [[nodiscard]] std::vector<Frame> frames_at(Address return_address) const;

 private:
  using FunctionTable = std::vector<std::pair<AddressRange, Die>>;

  static void add_functions(const Die& scope, FunctionTable& table);

  ElfFile file_;
  mutable std::mutex mutex_;
  mutable std::optional<FunctionTable> functions_;
};

}  // namespace warpdiff::detail::inline core
