#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace warpdiff::detail {

/// An entry of DWARF debug information. Attributes that it leaves to its declaration or to its
/// abstract origin are looked up there.
class Die {
 public:
  explicit Die(const Dwarf_Die& die) : die_(die) {}

  /// The same for all copies of one entry.
  [[nodiscard]] const void* identity() const { return die_.addr; }
  [[nodiscard]] int tag() const { return dwarf_tag(&die_); }
  /// Empty if there is none.
  [[nodiscard]] std::string_view name() const { return text(DW_AT_name); }
  [[nodiscard]] std::vector<Die> children() const;

  [[nodiscard]] bool has(unsigned attribute) const;
  [[nodiscard]] std::string_view text(unsigned attribute) const;
  [[nodiscard]] std::optional<std::uint64_t> number(unsigned attribute) const;
  [[nodiscard]] std::optional<Die> reference(unsigned attribute) const;

  /// Where each piece of a function's code starts.
  [[nodiscard]] std::vector<std::uint64_t> code_addresses() const;
  /// Where a variable of static storage lies.
  [[nodiscard]] std::optional<std::uint64_t> static_address() const;

 private:
  /// libdw caches in it what it has decoded.
  mutable Dwarf_Die die_;
};

}  // namespace warpdiff::detail
