#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warpdiff::detail::inline core {

/// The C++ spelling of a symbol or a std::type_info::name(). Nothing if the name is not mangled.
std::optional<std::string> demangle(const std::string& symbol);

/// A function's symbol demangled, in a form that is the same for g++ and nvcc.
std::string function_name(std::string_view symbol);

/// function_name() of the function that declares a `struct WarpdiffSelf`, given that struct's
/// std::type_info::name().
std::string enclosing_function_name(std::string_view self_type_name);

}  // namespace warpdiff::detail::inline core
