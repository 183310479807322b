#include <fmt/format.h>

#include <algorithm>

#include <warpdiff/error.hpp>

#include "tools/compile/rewrite/steps.hpp"

namespace warpdiff::detail::tools {
namespace {

std::string type_name(std::string_view variable) {
  return fmt::format("WarpdiffShared_{}", variable);
}

std::string object_name(std::string_view variable) {
  return fmt::format("warpdiff_shared_{}", variable);
}

class SharedRewriter {
 public:
  SharedRewriter(const TranslationUnit& unit, Edits& edits)
      : unit_(unit), source_(unit.source), edits_(edits) {}

  std::set<TokenIndex> run() && {
    for (TokenIndex index = 0; index < source_.size(); ++index) {
      if (source_[index] == marker::shared) {
        index = rewrite_declaration(index);
      }
    }
    std::set<TokenIndex> uses;
    for (const auto& [use, variable] : find_uses(unit_, variables_)) {
      rewrite_use(use, variable);
      uses.insert(use);
    }
    return uses;
  }

 private:
  /// Rewrites the declaration that holds `keyword`, and returns the declaration's `;`.
  TokenIndex rewrite_declaration(TokenIndex keyword) {
    const TokenIndex begin = statement_begin(unit_, keyword);
    const TokenIndex end = statement_end(source_, keyword);
    const std::vector<TokenIndex> names = declared_names(source_, begin);
    if (names.empty() && source_[end - 1] == "}") {
      return end;  // nvcc ignores the keyword on an anonymous union, with a warning.
    }
    if (names.empty() || source_[end] != ";" || source_[source_.parent(end)] == "(") {
      throw Error(fmt::format(
          "{}: this form of __shared__ declaration is not supported; declare a plain variable, "
          "such as `__shared__ T name[size];`",
          source_.place(keyword)));
    }
    make_typedef(begin, end);
    for (const TokenIndex name : names) {
      edits_.replace(name, type_name(source_[name]));
      variables_.insert(name);
      if (!is_redeclaration(name, end)) {
        define_object(source_[name], end);
        define_reference(name, end);
      }
    }
    return end;
  }

  /// Removes the specifiers and attributes that a typedef cannot have. The emulator chooses the
  /// alignment.
  void make_typedef(TokenIndex begin, TokenIndex end) {
    TokenIndex index = begin;
    while (index < end) {
      const TokenIndex after_attributes = skip_attributes(source_, index);
      if (after_attributes != index) {
        if (!source_.is_any(index - 1, {"struct", "class", "union"}) &&
            !unit_.outline.classes.contains(source_.partner(index - 1))) {
          edits_.erase(index, after_attributes - 1);
        }
        index = after_attributes;
        continue;
      }
      if (source_.is_marker(index) || source_.is_any(index, {"static", "extern", "inline"}) ||
          (source_[index - 1] == "extern" && source_.is(index, TokenKind::literal))) {
        edits_.erase(index);
      }
      index = source_.after(index);
    }
    edits_.insert_before(begin, "typedef");
  }

  /// Whether the name was declared before in this scope, as an extern array may be. The typedef may
  /// then be repeated, but the SharedVariable object must be defined only once.
  bool is_redeclaration(TokenIndex name, TokenIndex end) {
    std::string scope;
    if (function_around(unit_, end) != nullptr) {
      scope = std::to_string(source_.parent(end));
    }
    for (const std::string_view part : namespace_around(unit_, end)) {
      scope += fmt::format("::{}", part);
    }
    return !defined_.insert(fmt::format("{}::{}", scope, source_[name])).second;
  }

  void define_object(std::string_view name, TokenIndex end) {
    edits_.insert_after(
        end, fmt::format("static constexpr ::warpdiff::detail::SharedVariable<{}> {}{{\"{}\"}};",
                         type_name(name), object_name(name), name));
  }

  void define_reference(TokenIndex name, TokenIndex end) {
    if (function_around(unit_, end) == nullptr || has_label_after(end)) {
      return;
    }
    edits_.insert_after(
        end, fmt::format("auto& {} = {}.get();", source_[name], object_name(source_[name])));
    with_reference_.insert(name);
  }

  /// Whether a label follows in the same block. A jump may skip a __shared__ declaration, but may
  /// not skip the declaration of a reference.
  [[nodiscard]] bool has_label_after(TokenIndex end) const {
    const TokenIndex close = source_.partner(source_.parent(end));
    for (TokenIndex index = end + 1; index < close; index = source_.after(index)) {
      if (source_[index] == "case" ||
          (source_[index + 1] == ":" && source_.is_any(index - 1, {";", "}"}))) {
        return true;
      }
    }
    return false;
  }

  void rewrite_use(TokenIndex use, TokenIndex variable) {
    const std::string_view name = source_[use];
    TokenIndex first = use;
    while (source_[first - 1] == "::") {
      const bool is_named = source_.is(first - 2, TokenKind::identifier) &&
                            !source_.is_any(first - 2, {"using", "return"});
      first -= is_named ? 2 : 1;
    }
    if (source_[first - 2] == "decltype" && source_[use + 1] == ")") {
      edits_.replace(first - 2, "");
      edits_.replace(first - 1, "");
      edits_.replace(use, type_name(name));
      edits_.replace(use + 1, " ");
    } else if (source_[first - 1] == "using") {
      edits_.replace(use, object_name(name));
    } else if (is_expression(first) && !has_reference(use, variable)) {
      edits_.replace(use, object_name(name) + ".get()");
    }
  }

  /// Whether a name is used as a value. Outside device functions and `sizeof`, it is more likely
  /// the name of a parameter in a prototype.
  [[nodiscard]] bool is_expression(TokenIndex first) const {
    if (source_[first - 1] == "sizeof" || source_[first - 2] == "sizeof") {
      return true;
    }
    return std::ranges::any_of(device_functions_, [&](const Function& function) {
      return std::min(source_.partner(function.parameters), function.body) < first &&
             first < function.end;
    });
  }

  [[nodiscard]] bool has_reference(TokenIndex use, TokenIndex variable) const {
    return with_reference_.contains(variable) &&
           function_around(unit_, use) == function_around(unit_, variable);
  }

  const TranslationUnit& unit_;
  const Source& source_;
  Edits& edits_;
  const std::vector<Function> device_functions_ = device_functions(unit_.outline);
  /// The tokens that declare the variables' names.
  std::set<TokenIndex> variables_;
  std::set<TokenIndex> with_reference_;
  /// The variables whose SharedVariable object has been defined, as "scope::name".
  std::set<std::string> defined_;
};

}  // namespace

std::set<TokenIndex> rewrite_shared_variables(const TranslationUnit& unit, Edits& edits) {
  return SharedRewriter(unit, edits).run();
}

}  // namespace warpdiff::detail::tools
