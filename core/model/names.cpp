#include "core/model/names.hpp"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <memory>

namespace warpdiff::detail::inline core {
namespace {

constexpr std::string_view mangled_self = "E12WarpdiffSelf";
constexpr std::string_view demangled_self = "::WarpdiffSelf";
constexpr std::string_view digits = "0123456789";

/// nvcc puts names of internal linkage in a namespace that is named after the source's path.
std::string without_internal_namespaces(std::string name) {
  constexpr std::string_view prefix = "_INTERNAL_";
  constexpr std::string_view identifier_characters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
  std::size_t start = name.find(prefix);
  while (start != std::string::npos) {
    const bool starts_word =
        start == 0 || identifier_characters.find(name[start - 1]) == std::string::npos;
    const std::size_t end = name.find_first_not_of(identifier_characters, start);
    if (starts_word && end != std::string::npos && name.compare(end, 2, "::") == 0) {
      name.erase(start, end + 2 - start);
      start = name.find(prefix, start);
    } else {
      start = name.find(prefix, start + 1);
    }
  }
  return name;
}

/// Replaces nvcc's name for an anonymous namespace, `31_GLOBAL__N__<hash of the path>`, with g++'s.
std::string with_plain_anonymous_namespaces(std::string symbol) {
  constexpr std::string_view marker = "_GLOBAL__N__";
  std::size_t start = symbol.find(marker);
  while (start != std::string::npos) {
    const std::size_t length_start = symbol.find_last_not_of(digits, start - 1) + 1;
    if (length_start < start) {
      const std::size_t length = std::strtoul(&symbol[length_start], nullptr, 10);
      symbol.replace(length_start, start - length_start + length, "12_GLOBAL__N_1");
    }
    start = symbol.find(marker, start + 1);
  }
  return symbol;
}

/// In relocatable device code, nvcc starts a symbol of internal linkage with
/// `__nv_static_<length>_<that many characters>_`.
std::string_view without_static_prefix(std::string_view symbol) {
  constexpr std::string_view marker = "__nv_static_";
  if (!symbol.starts_with(marker)) {
    return symbol;
  }
  const std::string_view rest = symbol.substr(marker.size());
  std::size_t length = 0;
  const char* const after_length = std::from_chars(rest.begin(), rest.end(), length).ptr;
  const std::size_t prefix = static_cast<std::size_t>(after_length - symbol.data()) + length + 2;
  return prefix < symbol.size() ? symbol.substr(prefix) : symbol;
}

}  // namespace

std::optional<std::string> demangle(const std::string& symbol) {
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return text ? std::optional<std::string>(text.get()) : std::nullopt;
}

std::string function_name(std::string_view symbol) {
  symbol = without_static_prefix(symbol);
  if (!symbol.starts_with("_Z")) {
    return std::string(symbol);
  }
  // Demangle the name of a type local to the function. That omits the function's return type, which
  // the two compilers may spell differently, and which never distinguishes two kernels.
  const std::string local_type = "_ZZ" + std::string(symbol.substr(2)) + std::string(mangled_self);
  std::optional<std::string> name = demangle(local_type);
  if (!name || !name->ends_with(demangled_self)) {
    // The demangler refuses symbols of over 1024 characters, so compare those in mangled form.
    return with_plain_anonymous_namespaces(std::string(symbol));
  }
  name->resize(name->size() - demangled_self.size());
  return without_internal_namespaces(*name);
}

std::string enclosing_function_name(std::string_view self_type_name) {
  // GCC puts a `*` before the name of a type that is local to a source file.
  if (self_type_name.starts_with('*')) {
    self_type_name.remove_prefix(1);
  }
  if (!self_type_name.starts_with('Z') || !self_type_name.ends_with(mangled_self)) {
    return std::string(self_type_name);
  }
  self_type_name.remove_suffix(mangled_self.size());
  return function_name("_" + std::string(self_type_name));
}

}  // namespace warpdiff::detail::inline core
