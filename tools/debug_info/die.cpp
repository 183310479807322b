#include "tools/debug_info/die.hpp"

namespace warpdiff::detail {

std::vector<Die> Die::children() const {
  std::vector<Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&die_, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    children.emplace_back(child);
  }
  return children;
}

bool Die::has(unsigned attribute) const {
  return dwarf_hasattr_integrate(&die_, attribute) != 0;
}

std::string_view Die::text(unsigned attribute) const {
  Dwarf_Attribute found;
  const char* value = dwarf_formstring(dwarf_attr_integrate(&die_, attribute, &found));
  return value == nullptr ? std::string_view() : value;
}

std::optional<std::uint64_t> Die::number(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die_, attribute, &found), &value) != 0) {
    return std::nullopt;
  }
  return value;
}

std::optional<Die> Die::reference(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die_, attribute, &found), &target) == nullptr) {
    return std::nullopt;
  }
  return Die(target);
}

std::vector<std::uint64_t> Die::code_addresses() const {
  std::vector<std::uint64_t> addresses;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t next = 0;
  while ((next = dwarf_ranges(&die_, next, &base, &start, &end)) > 0) {
    addresses.push_back(start);
  }
  return addresses;
}

std::optional<std::uint64_t> Die::static_address() const {
  Dwarf_Attribute location;
  if (dwarf_attr(&die_, DW_AT_location, &location) == nullptr) {
    return std::nullopt;
  }
  // Most variables are automatic, and decoding each one's location would be slow.
  Dwarf_Block bytes;
  if (dwarf_formblock(&location, &bytes) != 0 || bytes.length == 0 || bytes.data[0] != DW_OP_addr) {
    return std::nullopt;
  }
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) {
    return std::nullopt;
  }
  return operations->number;
}

}  // namespace warpdiff::detail
