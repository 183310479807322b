#include "tools/compile/rewrite/outline.hpp"

namespace warpdiff::detail::tools {
namespace {

bool is_qualifier(const Source& source, TokenIndex index) {
  return source.is_marker(index) ||
         source.is_any(index, {"const", "volatile", "static", "extern", "inline", "constexpr",
                               "mutable", "register", "typedef", "typename", "__restrict__",
                               "__restrict", "__volatile__", "__extension__"});
}

bool is_built_in_type(const Source& source, TokenIndex index) {
  return source.is_any(index, {"auto", "void", "bool", "char", "short", "int", "long", "signed",
                               "unsigned", "float", "double", "__int128"});
}

bool is_name(const Source& source, TokenIndex index) {
  return source.is(index, TokenKind::identifier) &&
         !source.is_any(index,
                        {"return", "else",  "do",  "if",     "for",      "while",   "switch",
                         "goto",   "throw", "new", "delete", "sizeof",   "using",   "namespace",
                         "not",    "and",   "or",  "xor",    "operator", "template"});
}

TokenIndex skip_qualifiers(const Source& source, TokenIndex index) {
  index = skip_attributes(source, index);
  while (is_qualifier(source, index)) {
    index = skip_attributes(source, index + 1);
  }
  return index;
}

TokenIndex skip_template_arguments(const Source& source, TokenIndex index) {
  const TokenIndex close = source[index] == "<" ? source.closing_angle(index) : no_token;
  return close == no_token ? index : close + 1;
}

/// Skips a name such as `::a::template b<c>::d` or `decltype(a)::b`.
TokenIndex skip_type_name(const Source& source, TokenIndex index) {
  if (source.is_any(index, {"decltype", "__typeof__", "__typeof"})) {
    index = source.after(index + 1);
  } else if (is_name(source, index)) {
    index = skip_template_arguments(source, index + 1);
  }
  while (source[index] == "::") {
    const TokenIndex name = source[index + 1] == "template" ? index + 2 : index + 1;
    if (!is_name(source, name)) {
      break;
    }
    index = skip_template_arguments(source, name + 1);
  }
  return index;
}

/// Skips `struct Name`, with its bases and members if it has them.
TokenIndex skip_class(const Source& source, TokenIndex key) {
  TokenIndex index = source.is_any(key + 1, {"class", "struct"}) ? key + 2 : key + 1;
  index = skip_type_name(source, skip_attributes(source, index));
  if (source.is_any(index, {":", "final"})) {
    const TokenIndex end = statement_end(source, index);
    while (index < end && source[index] != "{") {
      index = source.after(index);
    }
  }
  return source[index] == "{" ? source.after(index) : index;
}

/// The token after a declaration's type, or no_token if there is no type.
TokenIndex skip_type(const Source& source, TokenIndex begin) {
  const TokenIndex type = skip_qualifiers(source, begin);
  TokenIndex index = type;
  if (source.is_any(type, {"struct", "class", "union", "enum"})) {
    index = skip_class(source, type);
  } else if (is_built_in_type(source, type)) {
    while (is_built_in_type(source, index)) {
      index = skip_qualifiers(source, index + 1);
    }
  } else {
    index = skip_type_name(source, type);
  }
  return index == type ? no_token : index;
}

/// The name in a declarator such as `* const p`, `a[4]` or `(*rows)[4]`, or no_token.
TokenIndex declarator_name(const Source& source, TokenIndex index) {
  while (true) {
    index = skip_qualifiers(source, index);
    // The parentheses must be followed by `[` or `(`, or the call `f(*p)` would look like a
    // declaration.
    const bool is_nested = source[index] == "(" && source.is_any(index + 1, {"*", "&"}) &&
                           source.is_any(source.after(index), {"[", "("});
    if (!is_nested && !source.is_any(index, {"*", "&", "&&", "..."})) {
      return is_name(source, index) ? index : no_token;
    }
    ++index;
  }
}

/// The token after the next `,` that separates declarators, or no_token.
TokenIndex next_declarator(const Source& source, TokenIndex index) {
  const TokenIndex end = statement_end(source, index);
  while (index < end) {
    if (source[index] == ",") {
      return index + 1;
    }
    index = skip_template_arguments(source, source.after(index));
  }
  return no_token;
}

/// Skips the tokens before the name in a parameter's declarator, such as `(* const` or `A::*`.
TokenIndex skip_declarator_operators(const Source& source, TokenIndex index) {
  while (true) {
    index = skip_qualifiers(source, index);
    const TokenIndex after_class = skip_type_name(source, index);
    // `int (n)` declares n. `int (T)` could also be a function type, but no kernel takes a
    // function.
    const bool is_nested = source[index] == "(" && !source.is_any(index + 1, {")", "const"}) &&
                           !is_built_in_type(source, index + 1);
    if (source[after_class] == "::" && source[after_class + 1] == "*") {
      index = after_class + 2;
    } else if (is_nested || source.is_any(index, {"*", "&", "&&", "...", "auto"})) {
      ++index;
    } else {
      return index;
    }
  }
}

TokenIndex skip_labels(const Source& source, TokenIndex index, TokenIndex limit) {
  while (source[index] == "case" ||
         (source.is(index, TokenKind::identifier) && source[index + 1] == ":" &&
          !source.is_any(index, {"struct", "class", "enum"}))) {
    while (index < limit && source[index] != ":") {
      index = source.after(index);
    }
    if (index >= limit) {
      return limit;
    }
    ++index;
  }
  return index;
}

}  // namespace

TokenIndex skip_attributes(const Source& source, TokenIndex index) {
  while (true) {
    if (source.is_any(index, {"alignas", "__attribute__", "__attribute"}) &&
        source[index + 1] == "(") {
      index = source.after(index + 1);
    } else if (source[index] == "[" && source[index + 1] == "[") {
      index = source.after(index);
    } else {
      return index;
    }
  }
}

TokenIndex statement_begin(const TranslationUnit& unit, TokenIndex index) {
  const auto& [source, outline] = unit;
  TokenIndex begin = index;
  while (begin > 0 && begin - 1 != source.parent(index) && source[begin - 1] != ";") {
    const TokenIndex previous = source.partner(begin - 1);
    if (source[previous] == "{" && !outline.classes.contains(previous) && source[begin] != ",") {
      break;
    }
    begin = previous;
  }
  return skip_labels(source, begin, index);
}

TokenIndex statement_end(const Source& source, TokenIndex index) {
  while (index < source.size() && source[index] != ";" && source.partner(index) >= index) {
    index = source.after(index);
  }
  return index;
}

std::vector<TokenIndex> declared_names(const Source& source, TokenIndex begin) {
  std::vector<TokenIndex> names;
  TokenIndex declarator = skip_type(source, begin);
  while (declarator != no_token) {
    const TokenIndex name = declarator_name(source, declarator);
    if (name == no_token) {
      break;
    }
    names.push_back(name);
    declarator = next_declarator(source, declarator);
  }
  return names;
}

std::vector<TokenIndex> parameter_name_places(const Source& source, TokenIndex open) {
  std::vector<TokenIndex> places;
  if (source[open] != "(" || (source[open + 1] == "void" && source[open + 2] == ")")) {
    return places;
  }
  for (TokenIndex begin = open + 1; begin != no_token; begin = next_declarator(source, begin)) {
    if (const TokenIndex declarator = skip_type(source, begin); declarator != no_token) {
      places.push_back(skip_declarator_operators(source, declarator));
    }
  }
  return places;
}

}  // namespace warpdiff::detail::tools
