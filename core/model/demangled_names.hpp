#pragma once

// Tidies demangled names, and matches them between g++ and nvcc.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/image.hpp"

namespace warpdiff::detail::inline core {

/// Respells a name from the demangler or from DWARF as a person would write it: with no anonymous
/// namespaces or ABI tags, and with `unsigned long` for `long unsigned int`.
std::string readable(std::string name);

/// A variable's name without its scopes.
std::string unqualified(std::string_view variable);

/// Removes a function_name()'s parameter list, and also those of functions in its template
/// arguments, which g++ spells out and nvcc may not.
std::string without_parameters(std::string_view function);

/// The types of a function_name()'s parameters. Empty if the name has no parameter list.
std::vector<std::string> parameter_types(std::string_view function);

/// A kernel that has only its names so far. `name` is a function_name().
Kernel named_kernel(const std::string& name);

/// Whether a symbol is that of a static variable in a function.
bool is_local_static(std::string_view symbol);
/// A variable's name in reports.
std::string variable_name(std::string_view symbol);

/// For a symbol that is too long for the demangler: the function's name, as in `cub::Sort<...>`.
std::string outline_of_symbol(std::string_view symbol);

/// Cuts a kernel's name to fit a line of a report. It loses the namespaces that hold a library's
/// version, and then its innermost template arguments.
std::string cut_to_line(std::string name);

/// Whether a function_name() names an instance of the given template in warpdiff::detail.
bool instantiates(std::string_view function, std::string_view own_template);

/// Whether a function_name() involves a lambda or an unnamed type. Each compiler numbers such types
/// in its own way.
bool has_numbered_type(std::string_view function);

struct Match {
  enum class Outcome { found, missing, ambiguous };

  Outcome outcome = Outcome::missing;
  /// An index into the candidates, if the outcome is `found`.
  std::size_t index = 0;
};

/// Pairs the functions of two compilers, given as function_name()s. A wanted function matches the
/// candidate with the same name, or else the only candidate that differs just in its parameters.
/// Parameters can differ when a typedef depends on __CUDA_ARCH__.
std::vector<Match> match_functions(const std::vector<std::string>& wanted,
                                   const std::vector<std::string>& candidates);

}  // namespace warpdiff::detail::inline core
