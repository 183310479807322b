// Finds expressions such as `make_int2(reader.next(), reader.next())`. g++ evaluates a call's
// arguments from right to left, and nvcc from left to right.
//
// The tokens cannot prove that two effects conflict. That does no harm, since an expression counts
// only once the two compilers' code has behaved differently.

#include <algorithm>
#include <set>

#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

using Writers = std::set<std::string_view>;

/// The parameters through which a function cannot change its caller's memory.
std::set<std::string_view> own_parameters(const Source& source, TokenIndex open) {
  std::set<std::string_view> own;
  TokenIndex index = open + 1;
  for (const TokenIndex name : parameter_name_places(source, open)) {
    bool is_const = false;
    bool is_indirect = source[name + 1] == "[";
    for (; index < name; ++index) {
      is_const = (is_const || source[index] == "const") &&
                 (source[index] != "&" || source[index - 1] != "*");
      is_indirect = is_indirect || source.is_any(index, {"&", "*"});
    }
    if (!is_indirect || is_const) {
      own.insert(source[name]);
    }
  }
  return own;
}

/// The first name of the operand that an assignment, `++` or `--` changes.
std::string_view changed_name(const TranslationUnit& unit, TokenIndex change) {
  const Source& source = unit.source;
  const bool is_prefix =
      source.is_any(change, {"++", "--"}) && source.is(change + 1, TokenKind::identifier);
  TokenIndex index = is_prefix ? change + 1 : source.partner(change - 1);
  while (source.is_any(index, {">", "[", ".", "->"}) || source.is_any(index - 1, {".", "->"})) {
    index = source.partner(index - 1);
  }
  return source[index];
}

/// Whether a function of the user's changes anything but its own variables.
bool changes_outside(const TranslationUnit& unit, const Function& function,
                     const Writers& writers) {
  const Source& source = unit.source;
  std::set<std::string_view> own;
  if (function.parameters != no_token) {
    own = own_parameters(source, function.parameters);
  }
  for (TokenIndex index = function.body + 1; index < function.end; ++index) {
    if (source.is_any(index - 1, {"{", "}", ";"}) || source[index - 2] == "for") {
      for (const TokenIndex name : declared_names(source, index)) {
        own.insert(source[name]);
      }
    }
    const bool changes =
        source.is_any(index,
                      {"=", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<="}) ||
        (source[index] == ">=" && source[index - 1] == ">");
    if ((changes && !own.contains(changed_name(unit, index))) ||
        (source[index + 1] == "(" && writers.contains(source[index]))) {
      return true;
    }
  }
  return false;
}

/// The names of the device functions that may have a side effect. Of CUDA's own, only atomics and
/// random numbers have both an effect and a result that is used.
Writers find_writers(const TranslationUnit& unit) {
  const Source& source = unit.source;
  Writers writers{"atomicAdd", "atomicSub", "atomicInc", "atomicExch"};
  for (const Function& function : unit.outline.functions) {
    // A lambda that captures by reference is known by the name of its variable.
    const TokenIndex captures =
        source.partner((function.parameters == no_token ? function.body : function.parameters) - 1);
    if (source[captures] == "[" && source[captures + 1] == "&" && source[captures - 1] == "=" &&
        source.origin(function.body) == Origin::user && changes_outside(unit, function, writers)) {
      writers.insert(source[captures - 2]);
    }
    if (function.parameters == no_token || function.space == ExecutionSpace::host) {
      continue;
    }
    if (source.origin(function.body) == Origin::user
            ? changes_outside(unit, function, writers)
            : source[function.parameters - 1].starts_with("curand")) {
      const std::string_view name = source[function.parameters - 1];
      writers.insert(name == ")" ? "operator()" : name);
    }
  }
  return writers;
}

class EffectSearch {
 public:
  explicit EffectSearch(const TranslationUnit& unit)
      : source_(unit.source), writers_(find_writers(unit)) {}

  /// Searches the tokens between two brackets. Returns whether any of them has a side effect.
  bool search(TokenIndex open, const Function& function) {
    const bool holds_arguments = source_[open] == "(" && !source_.is_any(open - 1, {"for", "if"});
    bool has_any = false;
    bool has_unordered = false;
    for (TokenIndex index = open + 1; index < source_.partner(open); index = source_.after(index)) {
      if (source_.is_any(index, {";", "{", "&&", "||", "?", ":", "="}) ||
          (source_[index] == "," && !holds_arguments)) {
        has_unordered = false;
      }
      const bool is_bracket = source_.partner(index) > index;
      const bool holds_effect = is_bracket && search(index, function);
      if (!holds_effect && !is_effect(index)) {
        continue;
      }
      if (has_unordered || changes_another_argument(index)) {
        found.push_back({source_.file(index), source_.line(index), source_.line(function.begin),
                         source_.line(function.end)});
      }
      has_any = true;
      has_unordered = source_[index] != "{" && !source_.is_any(index - 1, {"for", "if", "while"});
    }
    return has_any;
  }

  std::vector<UnorderedEffects> found;

 private:
  [[nodiscard]] bool is_effect(TokenIndex index) const {
    if (source_[index] != "(") {
      return changes_another_argument(index);
    }
    for (TokenIndex open = index - 1; source_[index - 1] == ">" && open > source_.parent(index);
         --open) {
      if (source_[open] == "<" && source_.closing_angle(open) == index - 1) {
        return writers_.contains(source_[open - 1]);
      }
    }
    // An object that is called with no arguments is likely a generator of random numbers.
    return writers_.contains(source_[index - 1]) ||
           (writers_.contains("operator()") && source_[index + 1] == ")" &&
            !source_.is_any(index - 2, {".", "->"}));
  }

  /// Whether the token is the `++` of `f(i++, i)`.
  [[nodiscard]] bool changes_another_argument(TokenIndex index) const {
    // In `f(a[i++], a[i++])` the subscript does not hide the call.
    const TokenIndex around = source_.parent(index);
    const TokenIndex open = source_[around] == "[" ? source_.parent(around) : around;
    if (!source_.is_any(index, {"++", "--"}) || source_[open] != "(" ||
        source_.is_any(open - 1, {"for", "if", "while"})) {
      return false;
    }
    const TokenIndex name = source_.is(index - 1, TokenKind::identifier) ? index - 1 : index + 1;
    for (TokenIndex other = open; other < source_.partner(open); ++other) {
      if (other != name && source_[other] == source_[name]) {
        return true;
      }
    }
    return false;
  }

  const Source& source_;
  Writers writers_;
};

}  // namespace

std::vector<UnorderedEffects> find_unordered_effects(const TranslationUnit& device) {
  EffectSearch search(device);
  for (const Function& function : device.outline.functions) {
    if (function.space != ExecutionSpace::host &&
        device.source.origin(function.body) == Origin::user) {
      search.search(function.body, function);
    }
  }
  return std::move(search.found);
}

}  // namespace warpdiff::detail::tools
