#include "core/ptx/link.hpp"

#include <fmt/core.h>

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
  const Token& first = declaration.front();
  if (is_extern(declaration)) {
    return declaration[1].is(".shared") && declaration[declaration.size() - 2].is("[");
  }
  return !first.is(".visible") && !first.is(".weak") && !first.is(".common");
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
  std::string_view previous;
  for (const Token& token : tokenize(source)) {
    result.append(copied, token.text.data());
    if (previous == ".file" || previous == ".loc" || previous == "inlined_at") {
      result += std::to_string(integer_value(token) + renaming.files_before);
    } else if (token.text.starts_with("$L__info_string") ||
               renaming.colliding.contains(token.text)) {
      result.append(token.text).append(renaming.suffix);
    } else {
      result += token.text;
    }
    copied = token.text.data() + token.text.size();
    previous = token.text;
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

/// The names of inlined functions, which .loc directives refer to.
std::string_view debug_strings(std::string_view source) {
  const std::vector<Token> tokens = tokenize(source);
  const auto section = std::ranges::adjacent_find(tokens, [](const Token& a, const Token& b) {
    return a.is(".section") && b.is(".debug_str");
  });
  const auto end = std::find_if(section, tokens.end(), [](const Token& t) { return t.is("}"); });
  return end == tokens.end() ? std::string_view() : text_of({section, end + 1});
}

class Linker {
 public:
  explicit Linker(const std::vector<std::string>& sources) : sources_(sources) {
    for (const std::string& source : sources) {
      choose_from(modules_.emplace_back(source));
    }
  }

  std::string write() && {
    for (const Tokens directive : modules_.front().preamble()) {
      // Drop `debug` from .target, since ptxas would then require all of the debug information.
      add_line(text_of(directive.first(2)));
    }
    for (const auto& [name, function] : functions_) {
      add_line(text_of(prototype_of(*function)), ";");
    }
    for (const auto& [name, variable] : variables_) {
      write(*variable);
    }
    for (const auto& [name, function] : functions_) {
      write(*function);
    }
    for (const Module& module : modules_) {
      for (const auto& [number, path] : module.files()) {
        add_line(fmt::format(".file {} \"{}\"", number, path));
      }
    }
    for (const std::string& source : sources_) {
      add_line(debug_strings(source));
    }
    return std::move(text_);
  }

 private:
  void choose_from(const Module& module) {
    for (const auto& [name, function] : module.functions()) {
      const Function*& chosen = functions_[name];
      if (chosen == nullptr || !chosen->is_defined) {
        chosen = &function;
      }
    }
    for (const auto& [name, variable] : module.variables()) {
      const Variable*& chosen = variables_[name];
      if (chosen == nullptr || is_extern(chosen->declaration)) {
        chosen = &variable;
      }
    }
  }

  void add_line(std::string_view line, std::string_view terminator = "") {
    text_.append(line).append(terminator).push_back('\n');
  }

  /// Writes the variable, after the variables whose addresses its initialiser holds.
  void write(const Variable& variable) {
    if (!written_.insert(variable.declaration.data()).second) {
      return;
    }
    for (const Token& token : variable.declaration) {
      if (const auto other = variables_.find(token.text); other != variables_.end()) {
        write(*other->second);
      }
    }
    add_line(text_of(variable.declaration), ";");
  }

  void write(const Function& function) {
    if (!function.is_defined) {
      return;
    }
    add_line(text_of(function.header), "\n{");
    for (const Statement& statement : function.body) {
      text_ += line_of(statement);
    }
    add_line("}");
  }

  const std::vector<std::string>& sources_;
  std::deque<Module> modules_;
  std::map<std::string_view, const Function*> functions_;
  std::map<std::string_view, const Variable*> variables_;
  /// The first token of each declaration that has been written.
  std::set<const Token*> written_;
  std::string text_;
};

}  // namespace

std::string link(std::span<const std::string> modules) {
  const std::vector<std::string> sources = set_apart(modules);
  return Linker(sources).write();
}

std::string without_managed_memory(std::string module) {
  constexpr std::string_view attribute = ".attribute(.managed)";
  for (std::size_t at = module.find(attribute); at != std::string::npos;
       at = module.find(attribute, at)) {
    module.erase(at, attribute.size());
  }
  return module;
}

}  // namespace warpdiff::detail::inline core::ptx
