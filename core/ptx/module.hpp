#pragma once

// warpdiff's PTX parser. It has three levels: tokens.hpp splits text into tokens, statement.hpp
// groups tokens into instructions and declarations, and this header gives a whole module's
// functions and variables. Everything is a view of the source text, so code that rewrites PTX can
// copy the parts that it leaves unchanged. The parser checks syntax only, and knows no opcodes.

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/ptx/statement.hpp"

namespace warpdiff::detail::inline core::ptx {

struct Function {
  std::string_view name;
  bool is_entry = false;
  /// False for a function that the driver supplies, such as vprintf.
  bool is_defined = false;
  /// Everything before the body: the linkage, name, parameters and directives such as .maxntid.
  Tokens header;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// The product of the extents of .maxntid or .reqntid; 0 if there is neither.
  std::size_t max_threads = 0;
  /// The statements between the outermost braces. Inner braces are balanced.
  std::vector<Statement> body;
};

/// The tokens that declare the function. For a kernel they exclude directives such as .maxntid,
/// which only a definition may have.
Tokens prototype_of(const Function& function);

/// A parsed PTX file. It holds views of the source, which must outlive it.
class Module {
 public:
  /// Throws Error, with the line, for text that is not PTX.
  explicit Module(std::string_view source);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// The .version, .target and .address_size directives, each with its operands.
  [[nodiscard]] const std::vector<Tokens>& preamble() const { return preamble_; }
  /// The path for each file number, as written between the quotes of its .file directive.
  [[nodiscard]] const std::map<std::size_t, std::string_view>& files() const { return files_; }
  /// The operands of .target.
  [[nodiscard]] Tokens target() const { return target_; }
  [[nodiscard]] const std::map<std::string_view, Function>& functions() const { return functions_; }
  /// The variables that are declared outside functions.
  [[nodiscard]] const std::map<std::string_view, Variable>& variables() const { return variables_; }

  /// Null if there is no such function. An .alias resolves to the function that it stands for.
  [[nodiscard]] const Function* find_function(std::string_view name) const;
  [[nodiscard]] const Variable* find_variable(std::string_view name) const;
  /// The text at a label of the .debug_str section. Empty if there is no such label.
  [[nodiscard]] std::string_view debug_string(std::string_view label) const;

 private:
  class Parser;

  std::vector<Token> tokens_;
  std::vector<Tokens> preamble_;
  std::map<std::size_t, std::string_view> files_;
  Tokens target_;
  std::map<std::string_view, Function> functions_;
  std::map<std::string_view, Variable> variables_;
  std::map<std::string_view, std::string_view> aliases_;
  std::map<std::string_view, std::string> debug_strings_;
};

}  // namespace warpdiff::detail::inline core::ptx
