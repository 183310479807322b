#include <algorithm>
#include <optional>

#include "tools/compile/rewrite/outline.hpp"

namespace warpdiff::detail::tools {
namespace {

/// A declaration of a name, and the range of tokens in which the name is visible without
/// qualification.
struct Binding {
  TokenIndex name = no_token;
  TokenIndex begin = no_token;
  TokenIndex end = no_token;
  /// The namespace, if the name is declared in one. Such a name is visible to the end of the
  /// source.
  std::optional<NamespacePath> home;
  /// The class, if the name is a member. The class's out-of-line functions see the name too.
  std::string_view owner;
};

bool contains(const std::vector<TokenIndex>& tokens, TokenIndex index) {
  return std::ranges::find(tokens, index) != tokens.end();
}

/// Resolves the occurrences of one name.
class Lookup {
 public:
  Lookup(const TranslationUnit& unit, const std::vector<TokenIndex>& occurrences)
      : unit_(unit), source_(unit.source) {
    for (const TokenIndex index : occurrences) {
      if (std::optional<Binding> binding = binding_at(index)) {
        bindings_.push_back(std::move(*binding));
      }
    }
  }

  [[nodiscard]] bool is_declaration(TokenIndex index) const {
    return std::ranges::find(bindings_, index, &Binding::name) != bindings_.end();
  }

  /// The token that declares what an occurrence names, or no_token.
  [[nodiscard]] TokenIndex resolve(TokenIndex use) const {
    if (source_[use - 1] == "::") {
      return resolve_qualified(use);
    }
    const Binding* innermost = nullptr;
    for (const Binding& binding : bindings_) {
      const bool is_visible = !binding.home && binding.begin <= use && use <= binding.end;
      if (is_visible && (innermost == nullptr || binding.begin >= innermost->begin)) {
        innermost = &binding;
      }
    }
    if (innermost != nullptr) {
      return innermost->name;
    }
    const TokenIndex member = resolve_in_class(use);
    return member != no_token ? member : resolve_in_namespaces(use);
  }

 private:
  [[nodiscard]] std::optional<Binding> binding_at(TokenIndex name) const {
    TokenIndex open = source_.parent(name);
    // The name in `(*rows)[4]` belongs to the declaration around the parentheses.
    if (source_[open] == "(" && source_.is_any(open + 1, {"*", "&"})) {
      open = source_.parent(open);
    }
    if (source_[open] == "(") {
      return binding_in_parentheses(name, open);
    }
    if (source_[open] == "[") {
      return binding_in_square_brackets(name, open);
    }
    return binding_in_braces(name, open);
  }

  [[nodiscard]] std::optional<Binding> binding_in_braces(TokenIndex name, TokenIndex open) const {
    const TokenIndex in_statement = source_.parent(name) == open ? name : source_.parent(name);
    if (!contains(declared_names(source_, statement_begin(unit_, in_statement)), name)) {
      return std::nullopt;
    }
    if (open == no_token || unit_.outline.namespaces.contains(open)) {
      return Binding{name, name, no_token, namespace_around(unit_, name)};
    }
    if (unit_.outline.classes.contains(open)) {
      return Binding{name, open, source_.partner(open), std::nullopt,
                     unit_.outline.classes.at(open)};
    }
    // Without a `;`, `{a * b}` is an initialiser list and declares nothing.
    if (source_[statement_end(source_, in_statement)] != ";") {
      return std::nullopt;
    }
    return Binding{name, name, source_.partner(open)};
  }

  /// Recognises a parameter, or a variable that is declared in the head of a `for` or an `if`.
  [[nodiscard]] std::optional<Binding> binding_in_parentheses(TokenIndex name,
                                                              TokenIndex open) const {
    if (source_.is_any(open - 1, {"for", "if", "while", "switch"})) {
      const bool is_declared = source_.is_any(name + 1, {"=", ":", "{", ";", ","}) &&
                               contains(declared_names(source_, open + 1), name);
      return is_declared ? std::optional(Binding{name, name, controlled_end(open)}) : std::nullopt;
    }
    const auto function = std::ranges::find(unit_.outline.functions, open, &Function::parameters);
    if (function == unit_.outline.functions.end()) {
      return std::nullopt;
    }
    for (TokenIndex index = open + 1; index < name; index = source_.after(index)) {
      if (source_.is_any(index - 1, {"(", ","}) && contains(declared_names(source_, index), name)) {
        return Binding{name, name, function->end};
      }
    }
    return std::nullopt;
  }

  /// Recognises a structured binding, or a lambda's init-capture.
  [[nodiscard]] std::optional<Binding> binding_in_square_brackets(TokenIndex name,
                                                                  TokenIndex open) const {
    if (source_[source_.is_any(open - 1, {"&", "&&"}) ? open - 2 : open - 1] == "auto") {
      const TokenIndex scope = source_.parent(open);
      return Binding{name, name,
                     source_[scope] == "(" ? controlled_end(scope) : source_.partner(scope)};
    }
    const auto lambda = std::ranges::find(unit_.outline.functions, open, &Function::begin);
    if (lambda != unit_.outline.functions.end() && source_[name + 1] == "=") {
      return Binding{name, source_.partner(open), lambda->end};
    }
    return std::nullopt;
  }

  /// The last token of the statement that a `for (...)` or an `if (...)` controls.
  [[nodiscard]] TokenIndex controlled_end(TokenIndex open) const {
    const TokenIndex end = statement_end(source_, open);
    for (TokenIndex index = open; index < end; index = source_.after(index)) {
      if (source_[index] == "{" && source_[index - 1] == ")") {
        return source_.partner(index);
      }
    }
    return end;
  }

  /// Looks among the members of the classes around a use, and of their bases. A use in the body of
  /// `Class::function()` lies in `Class` too.
  [[nodiscard]] TokenIndex resolve_in_class(TokenIndex use) const {
    std::vector<std::string_view> classes;
    for (TokenIndex open = source_.parent(use); open != no_token; open = source_.parent(open)) {
      if (const auto found = unit_.outline.classes.find(open);
          found != unit_.outline.classes.end()) {
        add_bases(open, classes);
      }
    }
    const Function* function = function_around(unit_, use);
    while (function != nullptr && function->owner.empty()) {
      function = function_around(unit_, function->begin);
    }
    if (function != nullptr) {
      classes.push_back(function->owner);
    }
    for (std::size_t index = 0; index < classes.size(); ++index) {
      const auto member = std::ranges::find(bindings_, classes[index], &Binding::owner);
      if (member != bindings_.end()) {
        return member->name;
      }
      for (const auto& [open, name] : unit_.outline.classes) {
        if (name == classes[index]) {
          add_bases(open, classes);
        }
      }
    }
    return no_token;
  }

  /// Adds the new names in the base clause of the class whose body starts at `open`.
  void add_bases(TokenIndex open, std::vector<std::string_view>& classes) const {
    TokenIndex first = open;
    while (first > 0 && !source_.is_any(first, {":", "struct", "class", "union"})) {
      --first;
    }
    for (TokenIndex index = first; source_[first] == ":" && index < open; ++index) {
      if (source_.is(index, TokenKind::identifier) &&
          std::ranges::count(classes, source_[index]) == 0) {
        classes.push_back(source_[index]);
      }
    }
  }

  [[nodiscard]] TokenIndex resolve_in_namespaces(TokenIndex use) const {
    NamespacePath path = namespace_around(unit_, use);
    while (true) {
      const TokenIndex found =
          last_before(use, [&](const NamespacePath& home) { return home == path; });
      if (found != no_token) {
        return found;
      }
      if (path.empty()) {
        return last_before(use, [&](const NamespacePath& home) { return is_imported(home, use); });
      }
      path.pop_back();
    }
  }

  [[nodiscard]] TokenIndex resolve_qualified(TokenIndex use) const {
    const bool is_global = !source_.is(use - 2, TokenKind::identifier) ||
                           source_.is_any(use - 2, {"return", "else", "using", "sizeof"});
    return last_before(use, [&](const NamespacePath& home) {
      return home.empty() ? is_global : home.back() == source_[use - 2];
    });
  }

  /// The last declaration up to `use` whose namespace satisfies the predicate.
  template <class Predicate>
  [[nodiscard]] TokenIndex last_before(TokenIndex use, const Predicate& accepts) const {
    TokenIndex found = no_token;
    for (const Binding& binding : bindings_) {
      if (binding.home && binding.name <= use && accepts(*binding.home)) {
        found = binding.name;
      }
    }
    return found;
  }

  /// Whether a using-directive or using-declaration before `use` brings the name in from `home`.
  [[nodiscard]] bool is_imported(const NamespacePath& home, TokenIndex use) const {
    for (TokenIndex index = 0; index < use && !home.empty(); ++index) {
      if (source_[index] != "using") {
        continue;
      }
      const TokenIndex last = statement_end(source_, index) - 1;
      const bool is_directive = source_[index + 1] == "namespace";
      if (is_directive ? source_[last] == home.back()
                       : source_[last] == source_[use] && source_[last - 2] == home.back()) {
        return true;
      }
    }
    return false;
  }

  const TranslationUnit& unit_;
  const Source& source_;
  std::vector<Binding> bindings_;
};

}  // namespace

NamespacePath namespace_around(const TranslationUnit& unit, TokenIndex index) {
  const auto& [source, outline] = unit;
  NamespacePath path;
  for (TokenIndex open = source.parent(index); open != no_token; open = source.parent(open)) {
    if (const auto found = outline.namespaces.find(open); found != outline.namespaces.end()) {
      path.insert(path.begin(), found->second.begin(), found->second.end());
    }
  }
  return path;
}

std::map<TokenIndex, TokenIndex> find_uses(const TranslationUnit& unit,
                                           const std::set<TokenIndex>& variables) {
  const Source& source = unit.source;
  std::map<std::string_view, std::vector<TokenIndex>> occurrences;
  std::set<std::string_view> declaring_files;
  for (const TokenIndex variable : variables) {
    occurrences.try_emplace(source[variable]);
    declaring_files.insert(source.file(variable));
  }
  for (TokenIndex index = 0; index < source.size(); ++index) {
    const auto found = occurrences.find(source[index]);
    // A name in a library header cannot refer to a variable that the user declared.
    if (found != occurrences.end() && !source.is_any(index - 1, {".", "->"}) &&
        (source.origin(index) == Origin::user || declaring_files.contains(source.file(index)))) {
      found->second.push_back(index);
    }
  }

  std::map<TokenIndex, TokenIndex> uses;
  for (const auto& [name, indices] : occurrences) {
    const Lookup lookup(unit, indices);
    for (const TokenIndex index : indices) {
      const TokenIndex declaration = lookup.resolve(index);
      if (variables.contains(declaration) && !lookup.is_declaration(index)) {
        uses[index] = declaration;
      }
    }
  }
  return uses;
}

}  // namespace warpdiff::detail::tools
