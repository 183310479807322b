#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "tools/compile/rewrite/source.hpp"

namespace warpdiff::detail {

/// CUDA's execution spaces. A function with no mark is `host`, a lambda in device code included.
enum class ExecutionSpace : std::uint8_t { host, host_device, device, global };

/// The definition of a function or lambda.
struct Function {
  /// The declaration's first token.
  TokenIndex begin = no_token;
  /// The `(` of the parameters; no_token for a lambda that has none.
  TokenIndex parameters = no_token;
  /// The braces of the body.
  TokenIndex body = no_token;
  TokenIndex end = no_token;
  ExecutionSpace space = ExecutionSpace::host;
  bool is_constexpr = false;
  /// `Class` in a definition of `Class::function`; else empty.
  std::string_view owner;
};

/// The scopes of a source, found from the shape of its tokens alone: no name is looked up.
struct Outline {
  /// In the order in which their bodies open.
  std::vector<Function> functions;
  /// The `{` of each class, with its name.
  std::map<TokenIndex, std::string_view> classes;
  /// The `{` of each namespace and linkage block, with the names that it adds to a qualified
  /// name: two for `a::b`, none if it is inline or has no name.
  std::map<TokenIndex, std::vector<std::string_view>> namespaces;
};

Outline outline_of(const Source& source);

/// The innermost function whose body holds a token, or null.
const Function* function_around(const Source& source, const Outline& outline, TokenIndex index);

/// The functions that are marked for the device and lie in no other such function.
std::vector<Function> device_functions(const Outline& outline);

}  // namespace warpdiff::detail
