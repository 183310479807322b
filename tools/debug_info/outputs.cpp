#include "tools/debug_info/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include <warpdiff/error.hpp>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "core/os/files.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The symbol that follows `phrase` in the line.
std::optional<std::string> symbol_after(std::string_view line, std::string_view phrase) {
  const std::size_t start = line.find(phrase);
  if (start == std::string_view::npos) {
    return std::nullopt;
  }
  line.remove_prefix(start + phrase.size());
  return std::string(line.substr(0, line.find_first_of("' \r")));
}

/// The number that comes right before `unit` in the line.
std::optional<std::size_t> number_before(std::string_view line, std::string_view unit) {
  const std::size_t end = line.find(unit);
  if (end == std::string_view::npos) {
    return std::nullopt;
  }
  line = line.substr(0, end);
  line.remove_prefix(line.find_last_not_of("0123456789") + 1);
  std::size_t number = 0;
  const bool parsed = std::from_chars(line.begin(), line.end(), number).ec == std::errc{};
  return parsed ? std::optional(number) : std::nullopt;
}

bool is_named_scope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
         tag == DW_TAG_union_type;
}

}  // namespace

ResourceTable parse_ptxas_log(const std::string& log) {
  ResourceTable table;
  // The kernel whose register count, and the function whose frame size, the next lines will give.
  Resources* entry = nullptr;
  Resources* function = nullptr;
  for (const std::string& line : split_lines(log)) {
    const auto frame = number_before(line, " bytes stack frame");
    const auto registers = number_before(line, " registers");
    if (const auto entry_name = symbol_after(line, "Compiling entry function '")) {
      entry = &table[*entry_name];
    } else if (const auto function_name = symbol_after(line, "Function properties for ")) {
      function = &table[*function_name];
    } else if (frame && function != nullptr) {
      // ptxas assembles a function again for each kernel that calls it.
      function->frame_bytes = std::max(function->frame_bytes, *frame);
      function = nullptr;
    } else if (registers && entry != nullptr && line.find(": Used ") != std::string::npos) {
      entry->registers = static_cast<int>(*registers);
      entry->static_shared_bytes = number_before(line, " bytes smem").value_or(0);
      entry = nullptr;
    }
  }
  return table;
}

CompiledFile::CompiledFile(const std::filesystem::path& path) : file_(path) {
  for (const Die& unit : compilation_units(file_)) {
    index_children(unit);
  }
  for (const ElfSymbol& symbol : symbols_) {
    if (symbol.is_function) {
      functions_.emplace(symbol.name, &symbol);
    }
  }
}

void CompiledFile::index_children(const Die& parent) {
  const bool parent_is_scope = is_named_scope(parent.tag());
  for (const Die& child : parent.children()) {
    const int tag = child.tag();
    if (parent_is_scope && (is_named_scope(tag) || tag == DW_TAG_enumeration_type)) {
      types_.set_scope(child, parent);
    } else if (tag == DW_TAG_subprogram) {
      for (const AddressRange range : child.code_ranges()) {
        entries_.emplace(range.begin, child);
      }
    } else if (tag == DW_TAG_variable) {
      if (const std::optional<Address> address = child.static_address()) {
        entries_.emplace(*address, child);
      } else if (child.has(DW_AT_const_value)) {
        constants_[std::string(child.name())].push_back(child);
      }
    }
    if (is_named_scope(tag) || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      index_children(child);
    }
  }
}

const ElfSymbol* CompiledFile::find_function(std::string_view symbol) const {
  const auto found = functions_.find(symbol);
  return found == functions_.end() ? nullptr : found->second;
}

std::vector<TypedParameter> CompiledFile::parameters_of(const ElfSymbol& function) {
  const auto entry = entries_.find(function.address);
  if (entry == entries_.end()) {
    throw Error(fmt::format(
        "{} has no debug information for `{}`; it must be compiled with -g, and without "
        "-gsplit-dwarf",
        file_.path().string(), function_name(function.name)));
  }
  return types_.parameters_of(entry->second);
}

const Type* CompiledFile::type_of(const ElfSymbol& object) {
  if (const auto entry = entries_.find(object.address); entry != entries_.end()) {
    return entry->second.has(DW_AT_artificial) ? nullptr : &types_.type_of(entry->second);
  }
  // A constant's entry has no address, so it is found by name and size. If several entries fit,
  // they must agree on the type.
  const Type* agreed = nullptr;
  for (const Die& constant : constants_[unqualified(function_name(object.name))]) {
    const Type& type = types_.type_of(constant);
    if (type.size != object.size || constant.has(DW_AT_artificial)) {
      continue;
    }
    if (agreed != nullptr && agreed->name != type.name) {
      return nullptr;
    }
    agreed = &type;
  }
  return agreed;
}

std::vector<MarkedFunction> marked_functions(const CompiledFile& host) {
  // The marker's type name has the symbol `_ZTSZ<the function's encoding>E12WarpdiffSelf`.
  constexpr std::string_view prefix = "_ZTSZ";
  constexpr std::string_view suffix = "E12WarpdiffSelf";
  std::vector<MarkedFunction> functions;
  for (const ElfSymbol& mark : host.symbols()) {
    if (!mark.name.starts_with(prefix) || !mark.name.ends_with(suffix)) {
      continue;
    }
    std::string_view encoding = mark.name.substr(prefix.size());
    encoding.remove_suffix(suffix.size());
    const std::string mangled = "_Z" + std::string(encoding);
    const std::string name = function_name(mangled);
    // The symbol of an extern "C" function is its plain name.
    const ElfSymbol* symbol = host.find_function(mangled);
    functions.push_back({name, symbol != nullptr ? symbol : host.find_function(name)});
  }
  std::ranges::stable_sort(functions, {}, &MarkedFunction::name);
  return functions;
}

}  // namespace warpdiff::detail::tools
