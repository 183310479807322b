#include "tools/debug_info/debug_index.hpp"

namespace warpdiff::detail {
namespace {

bool is_named_scope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
         tag == DW_TAG_union_type;
}

}  // namespace

DebugIndex::DebugIndex(const ElfFile& file) {
  for (const Die& unit : compilation_units(file)) {
    add_children(unit);
  }
}

void DebugIndex::add_children(const Die& parent) {
  const bool parent_qualifies = is_named_scope(parent.tag());
  for (const Die& child : parent.children()) {
    const int tag = child.tag();
    if (parent_qualifies && (is_named_scope(tag) || tag == DW_TAG_enumeration_type)) {
      parents_.emplace(child.identity(), parent);
    }
    if (tag == DW_TAG_variable) {
      add_variable(child);
    } else if (tag == DW_TAG_subprogram) {
      for (const AddressRange range : child.code_ranges()) {
        by_address_.emplace(range.begin, child);
      }
    }
    if (is_named_scope(tag) || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      add_children(child);
    }
  }
}

void DebugIndex::add_variable(const Die& variable) {
  if (const auto address = variable.static_address()) {
    by_address_.emplace(*address, variable);
  } else if (variable.has(DW_AT_const_value)) {
    constants_[variable.name()].push_back(variable);
  }
}

std::optional<Die> DebugIndex::find(const ElfSymbol& symbol) const {
  const auto found = by_address_.find(symbol.address);
  return found == by_address_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Die> DebugIndex::constants_named(std::string_view name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? std::vector<Die>() : found->second;
}

std::string DebugIndex::scope_of(const Die& type) const {
  // A nested type that is defined outside its class is declared inside it.
  const Die declaration = type.reference(DW_AT_specification).value_or(type);
  const auto found = parents_.find(declaration.identity());
  if (found == parents_.end()) {
    return {};
  }
  const Die& parent = found->second;
  const std::string outer = scope_of(parent);
  return parent.name().empty() ? outer : outer + std::string(parent.name()) + "::";
}

}  // namespace warpdiff::detail
