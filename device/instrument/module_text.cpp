#include "device/instrument/module_text.hpp"

#include <fmt/core.h>

#include <map>
#include <vector>

#include "core/ptx/assert_places.hpp"

namespace warpdiff::detail::instrumentation {
namespace {

/// With the strings that tell a failed assert its place, which a Reach leaves out.
std::vector<const ptx::Variable*> needed_variables(const ptx::Module& module,
                                                   const ptx::Reach& reach) {
  std::vector<const ptx::Variable*> variables = reach.variables;
  for (const ptx::Function* function : reach.functions) {
    for (const ptx::Token* place : assert_places(*function)) {
      if (const ptx::Variable* variable = module.find_variable(place->text)) {
        variables.push_back(variable);
      }
    }
  }
  return variables;
}

}  // namespace

std::string statement_text(const ptx::Statement& statement) {
  const ptx::Token& first = statement.tokens.front();
  return first.is(".loc") || first.is(".file") ? "" : line_of(statement);
}

std::string preamble_text(const ptx::Module& module) {
  std::string text;
  for (ptx::Tokens line : module.preamble()) {
    if (line.size() > 2 && line.back().is("debug")) {
      line = line.first(line.size() - 2);
    }
    text += fmt::format("{}\n", text_of(line));
  }
  return text;
}

std::string declarations_text(const ptx::Module& module, const ptx::Reach& reach) {
  std::string text;
  for (const ptx::Function* function : reach.functions) {
    // A kernel may name another, to launch it.
    if (function != reach.functions.front()) {
      text += fmt::format("{};\n", text_of(prototype_of(*function)));
    }
  }
  std::map<const ptx::Token*, ptx::Tokens> declarations;
  for (const ptx::Variable* variable : needed_variables(module, reach)) {
    declarations[variable->declaration.data()] = variable->declaration;
  }
  for (const auto& [start, declaration] : declarations) {
    text += fmt::format("{};\n", text_of(declaration));
  }
  return text;
}

std::string helper_kernel_text(const ptx::Module& module, const ptx::Reach& declared,
                               const char* name) {
  const ptx::Function* kernel = module.find_function(name);
  if (kernel == nullptr || kernel == declared.functions.front()) {
    return {};
  }
  std::string text = declarations_text(module, reach_of(module, *kernel));
  text += fmt::format("{}\n{{\n", text_of(kernel->header));
  for (const ptx::Statement& statement : kernel->body) {
    text += statement_text(statement);
  }
  return text + "}\n";
}

}  // namespace warpdiff::detail::instrumentation
