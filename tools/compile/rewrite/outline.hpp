#pragma once

// What the rewriter knows of C++ syntax: where functions, classes and namespaces lie, which names a
// statement declares, and which declaration a name refers to. It is not a full parser.

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/compile/rewrite/source.hpp"

namespace warpdiff::detail::tools {

/// CUDA's execution spaces. A function with no CUDA keyword is `host`, even a lambda in device
/// code.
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
  /// For a definition of `Class::function` outside the class, the class. Otherwise empty.
  std::string_view owner;
};

/// The functions, classes and namespaces of a source, found from its tokens without name lookup.
struct Outline {
  /// Sorted by the position of each body's `{`.
  std::vector<Function> functions;
  /// The `{` of each class, with its name.
  std::map<TokenIndex, std::string_view> classes;
  /// The `{` of each namespace and `extern "C"` block, with the names that the block adds to a
  /// qualified name: two for `a::b`, none for an inline or unnamed namespace.
  std::map<TokenIndex, std::vector<std::string_view>> namespaces;
};

Outline outline_of(const Source& source);

/// A translation unit, as one pass preprocessed it.
struct TranslationUnit {
  TranslationUnit(std::string text, const std::vector<std::filesystem::path>& own_folders)
      : source(std::move(text), own_folders), outline(outline_of(source)) {}

  Source source;
  Outline outline;
};

/// The innermost function whose body holds a token, or null.
const Function* function_around(const TranslationUnit& unit, TokenIndex index);

/// The __device__ and __global__ functions, without those nested in another such function.
std::vector<Function> device_functions(const Outline& outline);

/// The token after the attributes and alignas specifiers that start at `index`, if any do.
TokenIndex skip_attributes(const Source& source, TokenIndex index);

/// The first token, after any labels, of the statement or declaration that directly holds a token.
TokenIndex statement_begin(const TranslationUnit& unit, TokenIndex index);

/// The next `;` at a token's nesting depth, or else the closing bracket around the token.
TokenIndex statement_end(const Source& source, TokenIndex index);

/// The names that the declaration at `begin` declares; none if it does not look like one.
/// `a * b` counts as a declaration, since it would be useless as a statement.
std::vector<TokenIndex> declared_names(const Source& source, TokenIndex begin);

/// Gives a token for each parameter in the parentheses at `open`: the parameter's name or, if it
/// has none, the token before which a name would go.
std::vector<TokenIndex> parameter_name_places(const Source& source, TokenIndex open);

using NamespacePath = std::vector<std::string_view>;

/// The names of the namespaces around a token, outermost first.
NamespacePath namespace_around(const TranslationUnit& unit, TokenIndex index);

/// Takes the tokens that declare some variables, and maps each token that uses one of them to its
/// declaration. Locals, parameters, members and inner namespaces hide a variable as they do in C++,
/// except that members of a base class are not seen.
std::map<TokenIndex, TokenIndex> find_uses(const TranslationUnit& unit,
                                           const std::set<TokenIndex>& variables);

}  // namespace warpdiff::detail::tools
