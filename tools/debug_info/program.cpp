#include "tools/debug_info/program.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <warpdiff/error.hpp>

#include "core/model/names.hpp"
#include "tools/debug_info/spelling.hpp"

namespace warpdiff::detail {

Program::Program(const std::filesystem::path& path) : file_(path), index_(file_), types_(index_) {
  for (const ElfSymbol& symbol : symbols_) {
    if (symbol.is_function) {
      functions_.emplace(symbol.name, &symbol);
    }
  }
}

const ElfSymbol* Program::find_function(std::string_view symbol) const {
  const auto found = functions_.find(symbol);
  return found == functions_.end() ? nullptr : found->second;
}

std::vector<TypedName> Program::parameters_of(const ElfSymbol& function) {
  const std::optional<Die> die = index_.find(function);
  if (!die) {
    throw Error(fmt::format(
        "{} has no debug information for `{}`; it must be compiled with -g, and without "
        "-gsplit-dwarf",
        file_.path().string(), function_name(function.name)));
  }
  return types_.parameters_of(*die);
}

const Type* Program::type_of(const ElfSymbol& object) {
  if (const std::optional<Die> die = index_.find(object)) {
    return die->has(DW_AT_artificial) ? nullptr : &types_.type_of(*die);
  }
  return type_of_constant(object);
}

// Only its name and size lead to a constant's entry, so all entries that fit must agree.
const Type* Program::type_of_constant(const ElfSymbol& object) {
  const Type* agreed = nullptr;
  for (const Die& constant : index_.constants_named(unqualified(function_name(object.name)))) {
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

std::vector<MarkedFunction> marked_functions(const Program& host) {
  // The name of such a struct's std::type_info is `_ZTSZ<the function's encoding>E12WarpdiffSelf`.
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

}  // namespace warpdiff::detail
