#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warpdiff::detail::inline core {

/// The C++ spelling of a symbol or a std::type_info::name(). Nothing if the name is not mangled.
std::optional<std::string> demangle(const std::string& symbol);

/// Demangles a function's symbol into a form that is the same for g++ and nvcc.
std::string function_name(std::string_view symbol);

/// Takes the std::type_info::name() of a local `struct WarpdiffSelf`, and returns the
/// function_name() of the function that declares the struct.
std::string enclosing_function_name(std::string_view self_type_name);

}  // namespace warpdiff::detail::inline core
