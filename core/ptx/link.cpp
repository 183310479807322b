#include "core/ptx/link.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

using SymbolNames = std::set<std::string, std::less<>>;

bool is_extern(Tokens declaration) {
  return declaration.front().is(".extern");
}

/// Whether a symbol is private to its module. Dynamic shared memory counts as private although it
/// is extern, because each module gives it a different alignment.
bool is_private(Tokens declaration) {
  if (is_extern(declaration)) {
    return declaration[1].is(".shared") && declaration[declaration.size() - 2].is("[");
  }
  return !is_linkage(declaration.front());
}

SymbolNames names_in(const Module& module, bool wants_private) {
  SymbolNames names;
  for (const auto& [name, function] : module.functions()) {
    if (is_private(function.header) == wants_private) {
      names.emplace(name);
    }
  }
  for (const auto& [name, variable] : module.variables()) {
    if (is_private(variable.declaration) == wants_private) {
      names.emplace(name);
    }
  }
  return names;
}

/// The changes that keep one module's names and file numbers distinct from other modules'.
struct Renaming {
  SymbolNames colliding;
  std::string suffix;
  std::size_t files_before = 0;
};

std::string renamed(std::string_view source, const Renaming& renaming) {
  std::string result;
  const char* copied = source.data();
  Token previous;
  for (const Token& token : tokenize(source)) {
    result.append(copied, token.text.data());
    if (previous.is_any({".file", ".loc", "inlined_at"})) {
      result += std::to_string(integer_value(token) + renaming.files_before);
    } else if (token.text.starts_with("$L__info_string") ||
               renaming.colliding.contains(token.text)) {
      result.append(token.text).append(renaming.suffix);
    } else {
      result += token.text;
    }
    copied = token.text.data() + token.text.size();
    previous = token;
  }
  return result;
}

/// The modules' texts, renamed so that no two share a private name or a file number.
std::vector<std::string> set_apart(std::span<const std::string> sources) {
  std::deque<Module> modules;
  SymbolNames taken;
  for (const std::string& source : sources) {
    taken.merge(names_in(modules.emplace_back(source), false));
  }
  std::vector<std::string> texts;
  std::size_t files = 0;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    Renaming renaming{.colliding = names_in(modules[index], true),
                      .suffix = fmt::format("$part{}", index),
                      .files_before = files};
    // merge() leaves in `colliding` only the names that were already taken.
    taken.merge(renaming.colliding);
    texts.push_back(renamed(sources[index], renaming));
    files += modules[index].files().empty() ? 0 : modules[index].files().rbegin()->first;
  }
  return texts;
}

/// The .debug_str section. It holds the names of inlined functions, which .loc directives refer to.
std::string_view debug_strings(std::string_view source) {
  const std::vector<Token> tokens = tokenize(source);
  const auto section = std::ranges::adjacent_find(tokens, [](const Token& a, const Token& b) {
    return a.is(".section") && b.is(".debug_str");
  });
  const auto end = std::find_if(section, tokens.end(), [](const Token& t) { return t.is("}"); });
  return end == tokens.end() ? std::string_view() : text_of({section, end + 1});
}

/// The symbols of a linked program. For each name, a definition is preferred to a declaration.
struct Symbols {
  std::map<std::string_view, const Function*> functions;
  std::map<std::string_view, const Variable*> variables;

  void add(const Module& module) {
    for (const auto& [name, function] : module.functions()) {
      const Function*& chosen = functions[name];
      if (chosen == nullptr || !chosen->is_defined) {
        chosen = &function;
      }
    }
    for (const auto& [name, variable] : module.variables()) {
      const Variable*& chosen = variables[name];
      if (chosen == nullptr || is_extern(chosen->declaration)) {
        chosen = &variable;
      }
    }
  }
};

/// Appends the variable's declaration, after those of the variables that its initialiser names.
/// `written` holds the first token of each declaration that is in the text already.
void write_variable(std::string& text, const Variable& variable, const Symbols& symbols,
                    std::set<const Token*>& written) {
  if (!written.insert(variable.declaration.data()).second) {
    return;
  }
  for (const Token& token : variable.declaration) {
    if (const auto other = symbols.variables.find(token.text); other != symbols.variables.end()) {
      write_variable(text, *other->second, symbols, written);
    }
  }
  text += fmt::format("{};\n", text_of(variable.declaration));
}

std::string definition_text(const Function& function) {
  std::string text = fmt::format("{}\n{{\n", text_of(function.header));
  for (const Statement& statement : function.body) {
    text += line_of(statement);
  }
  return text + "}\n";
}

}  // namespace

std::string link(std::span<const std::string> modules) {
  const std::vector<std::string> sources = set_apart(modules);
  std::deque<Module> parsed;
  Symbols symbols;
  for (const std::string& source : sources) {
    symbols.add(parsed.emplace_back(source));
  }
  std::string text;
  for (const Tokens directive : parsed.front().preamble()) {
    // Drop `debug` from .target, or ptxas would require the full debug information.
    text += fmt::format("{}\n", text_of(directive.first(2)));
  }
  for (const auto& [name, function] : symbols.functions) {
    text += fmt::format("{};\n", text_of(prototype_of(*function)));
  }
  std::set<const Token*> written;
  for (const auto& [name, variable] : symbols.variables) {
    write_variable(text, *variable, symbols, written);
  }
  for (const auto& [name, function] : symbols.functions) {
    text += function->is_defined ? definition_text(*function) : "";
  }
  for (const Module& module : parsed) {
    for (const auto& [number, path] : module.files()) {
      text += fmt::format(".file {} \"{}\"\n", number, path);
    }
  }
  for (const std::string& source : sources) {
    text += fmt::format("{}\n", debug_strings(source));
  }
  return text;
}

std::string without_managed_memory(std::string module) {
  constexpr std::string_view attribute = ".attribute(.managed)";
  for (std::size_t at = module.find(attribute); at != std::string::npos;
       at = module.find(attribute, at)) {
    module.erase(at, attribute.size());
  }
  return module;
}

bool is_in_device_runtime(std::string_view function) {
  return function.starts_with("__cudaCDP");
}

std::string with_device_runtime_stubs(const std::string& program) {
  const Module module(program);
  // The offsets of each declaration's `.extern` and `;`. The last declaration is edited first, so
  // that the other offsets stay valid.
  std::map<std::size_t, std::size_t, std::greater<>> declarations;
  for (const auto& [name, function] : module.functions()) {
    if (!function.is_defined && is_in_device_runtime(name)) {
      const std::size_t begin = function.header.front().text.data() - program.data();
      declarations[begin] = program.find(';', begin);
    }
  }
  std::string result = program;
  for (const auto& [begin, end] : declarations) {
    result.replace(end, 1, "\n{\n\ttrap;\n}");
    result.erase(begin, std::string_view(".extern").size());
  }
  return result;
}

}  // namespace warpdiff::detail::inline core::ptx
