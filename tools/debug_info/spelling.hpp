#pragma once

#include <string>
#include <string_view>

namespace warpdiff::detail {

/// A name from the demangler or from DWARF, as a person would write it: with no anonymous
/// namespaces or ABI tags, and with `unsigned long` for `long unsigned int`.
std::string readable(std::string name);

/// A variable's name without its scopes.
std::string unqualified(std::string_view variable);

/// A function_name() without parameter lists: its own, and those of functions in its template
/// arguments, which g++ spells out and nvcc may not.
std::string without_parameters(std::string_view function);

/// Whether a function_name() is of an instance of the given template in warpdiff::detail.
bool instantiates(std::string_view function, std::string_view own_template);

/// Whether a function_name() holds a lambda or an unnamed type. Those go by numbers, which each
/// compiler gives out in its own way.
bool has_numbered_type(std::string_view function);

}  // namespace warpdiff::detail
