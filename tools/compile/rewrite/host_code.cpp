// Rewrites launches and runtime API calls so that they reach warpdiff, and finds the code that
// depends on __CUDA_ARCH__.

#include <fmt/format.h>

#include <set>
#include <string>
#include <string_view>

#include <warpdiff/error.hpp>

#include "tools/compile/rewrite/rewrite.hpp"
#include "tools/compile/rewrite/steps.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The last `>` of the `>>>` that ends the launch configuration at `open`.
TokenIndex configuration_end(const Source& source, TokenIndex open) {
  for (TokenIndex index = open;
       source.parent(index) == source.parent(open) && index < source.size() && source[index] != ";";
       index = source.after(index)) {
    if (source[index] == ">" && source[index - 1] == ">" && source[index - 2] == ">" &&
        source[index + 1] == "(") {
      return index;
    }
  }
  throw Error(fmt::format("{}: this `<<<` has no `>>>(`", source.place(open)));
}

/// The `<` that a `>` closes, or no_token.
TokenIndex opening_angle(const Source& source, TokenIndex close) {
  for (TokenIndex index = source.partner(close - 1);
       index < close && index != source.parent(close) && source[index] != ";";
       index = source.partner(index - 1)) {
    if (source[index] == "<" && source.closing_angle(index) == close) {
      return index;
    }
  }
  return no_token;
}

/// Whether a `)` ends the head of a statement such as `if (a)`.
bool ends_statement_head(const Source& source, TokenIndex close) {
  return source[close] == ")" &&
         source.is_any(source.partner(close) - 1, {"if", "for", "while", "switch", "constexpr"});
}

/// Whether the token can end an expression to which a following `(`, `[`, `::` or `.` applies.
bool ends_operand(const Source& source, TokenIndex index) {
  if (source[index] == ")") {
    return !ends_statement_head(source, index) && source[index - 1] != "void";
  }
  if (source[index] == "]") {
    return source[source.partner(index) + 1] != "[";  // `[[` would start an attribute.
  }
  if (source[index] == ">") {
    return opening_angle(source, index) != no_token;
  }
  return source.is(index, TokenKind::identifier) && !source.is_any(index, {"return", "else", "do"});
}

/// The first token of the postfix expression that ends before the `<<<` at `open`.
TokenIndex kernel_begin(const Source& source, TokenIndex open) {
  TokenIndex begin = open;
  bool wants_operand = true;
  while (wants_operand && ends_operand(source, begin - 1)) {
    const TokenIndex last = begin - 1;
    begin = source[last] == ">" ? opening_angle(source, last) : source.partner(last);
    if (source[begin - 1] == "template") {
      --begin;
    }
    const bool is_member = source.is_any(begin - 1, {"::", ".", "->"});
    wants_operand = is_member || !source.is(last, TokenKind::identifier);
    if (is_member) {
      --begin;
    }
  }
  if (begin == open) {
    throw Error(fmt::format("{}: this `<<<` follows no kernel", source.place(open)));
  }
  return begin;
}

/// Joins tokens into one line. Tokens that touch, such as the halves of `>>`, still touch.
std::string joined_tokens(const Source& source, TokenIndex begin, TokenIndex end) {
  std::string text;
  for (TokenIndex index = begin; index < end; ++index) {
    if (source[index].find('\n') != std::string_view::npos) {
      throw Error(fmt::format("{}: a launch's kernel must hold no string of several lines",
                              source.place(index)));
    }
    text += source[index];
    if (source.offset(index) + source[index].size() != source.offset(index + 1)) {
      text += ' ';
    }
  }
  return text;
}

/// The text that passes one kernel parameter to the probe. An unnamed parameter is given a name.
std::string probe_argument(const Source& source, TokenIndex name_place, Edits& edits) {
  std::string name(source[name_place]);
  if (!source.is(name_place, TokenKind::identifier)) {
    name = fmt::format("warpdiff_unnamed_{}", name_place);
    edits.insert_after(name_place - 1, name + " ");
  }
  return fmt::format(", ::warpdiff::detail::carried<decltype({0})>({0}){1}", name,
                     source[name_place - 1] == "..." ? "..." : "");
}

/// The `cuda*` functions that the toolkit's headers declare. A user's own function is left out,
/// because it may check for errors itself.
std::set<std::string_view> runtime_functions(const Source& source) {
  std::set<std::string_view> names;
  for (TokenIndex index = 0; index < source.size(); ++index) {
    if (source[index + 1] == "(" && source[index].starts_with("cuda") &&
        source.origin(index) != Origin::user) {
      names.insert(source[index]);
    }
  }
  return names;
}

bool is_allocation(const Source& source, TokenIndex index) {
  return source[index].starts_with("cuda") && source[index + 1] == "(" &&
         source.is_any(
             index, {"cudaMalloc", "cudaMallocAsync", "cudaMallocFromPoolAsync", "cudaMallocPitch",
                     "cudaMallocManaged", "cudaMallocHost", "cudaHostAlloc"});
}

/// Skips casts such as `(void**)` and `reinterpret_cast<void**>(`, and opening parentheses.
TokenIndex skip_casts(const Source& source, TokenIndex index) {
  while (true) {
    if (source[index] == "(") {
      index = source[index + 1] == "void" ? source.after(index) : index + 1;
    } else if (source[index] == "reinterpret_cast") {
      index = source.closing_angle(index + 1) + 1;
    } else {
      return index;
    }
  }
}

/// The last token of a simple operand such as `pointer` or `&items[i].data`, or else no_token.
TokenIndex operand_end(const Source& source, TokenIndex first) {
  TokenIndex index = source[first] == "&" ? first + 1 : first;
  if (source.is_any(index, {"__null", "nullptr"})) {
    return no_token;
  }
  while (source.is(index, TokenKind::identifier) || source.is_any(index, {".", "->", "::", "["}) ||
         (source[index] == "(" && index != first)) {
    index = source.after(index);
  }
  return index != first && source.is_any(index, {",", ")"}) ? index - 1 : no_token;
}

void append_user_tokens(const Source& source, TokenIndex begin, TokenIndex end, std::string& text) {
  for (TokenIndex index = begin; index < end; ++index) {
    if (source.origin(index) == Origin::user) {
      text.append(source[index]).append(" ");
    }
  }
}

/// A text that is equal for two functions only if they have the same code at the same place.
std::string fingerprint(const Source& source, const Function& function) {
  std::string text = source.place(function.body);
  append_user_tokens(source, function.begin, function.end, text);
  return text;
}

bool is_device_only(const Function& function) {
  return function.space == ExecutionSpace::device || function.space == ExecutionSpace::global;
}

bool is_common(const Function& function) {
  return function.space == ExecutionSpace::host_device ||
         (function.space == ExecutionSpace::host && function.is_constexpr);
}

std::set<std::string> fingerprints(const TranslationUnit& unit,
                                   bool (*is_wanted)(const Function&)) {
  std::set<std::string> result;
  for (const Function& function : unit.outline.functions) {
    if (is_wanted(function) && unit.source.origin(function.body) == Origin::user) {
      result.insert(fingerprint(unit.source, function));
    }
  }
  return result;
}

std::string text_outside_functions(const TranslationUnit& unit) {
  std::string text;
  TokenIndex next = 0;
  for (const Function& function : unit.outline.functions) {
    if (function.body >= next) {
      append_user_tokens(unit.source, next, function.body, text);
      next = function.end + 1;
    }
  }
  append_user_tokens(unit.source, next, unit.source.size(), text);
  return text;
}

}  // namespace

void rewrite_launches(const Source& source, Edits& edits) {
  for (TokenIndex open = 0; open < source.size(); ++open) {
    if (source[open] != "<<" || source[open + 1] != "<" || source[open - 1] == "operator") {
      continue;
    }
    const TokenIndex close = configuration_end(source, open);
    const TokenIndex kernel = kernel_begin(source, open);
    edits.erase(kernel, open + 1);
    edits.replace(kernel, "(::warpdiff::detail::LaunchConfiguration(");
    edits.erase(close - 2, close);
    edits.replace(close, "), " + joined_tokens(source, kernel, open));
    edits.insert_after(source.partner(close + 1), ")");
  }
}

void add_probes(const TranslationUnit& unit, const std::string& image_symbol, Edits& edits) {
  for (const Function& function : unit.outline.functions) {
    if (function.space != ExecutionSpace::global) {
      continue;
    }
    std::string arguments;
    for (const TokenIndex place : parameter_name_places(unit.source, function.parameters)) {
      arguments += probe_argument(unit.source, place, edits);
    }
    edits.insert_after(
        function.body,
        fmt::format("struct WarpdiffSelf {{}}; "
                    "if (::warpdiff::detail::kernel_probe(typeid(WarpdiffSelf), ::{}{})) return; "
                    "__asm__ __volatile__(\"{}\");",
                    image_symbol, arguments, probe_end));
  }
}

void mark_dropped_results(const TranslationUnit& unit, Edits& edits) {
  const Source& source = unit.source;
  const std::set<std::string_view> names = runtime_functions(source);
  for (TokenIndex name = 0; name < source.size(); ++name) {
    if (source.origin(name) != Origin::user || !names.contains(source[name])) {
      continue;
    }
    const TokenIndex before = source[name - 1] == "::" ? name - 2 : name - 1;
    const TokenIndex end = source.after(name + 1);
    const bool starts_statement =
        source.is_any(before, {";", "{", "}", "else", "do"}) || ends_statement_head(source, before);
    // A statement's value is still used at the end of a `({ ... })`, and inside `if (a; b)`.
    const TokenIndex block = source.parent(name);
    const bool may_be_used = source[block] != "{" || source[block - 1] == "(";
    if (starts_statement && !may_be_used && source[name + 1] == "(" && source[end] == ";" &&
        function_around(unit, name) != nullptr) {
      edits.insert_after(end - 1, ", ::warpdiff::detail::Dropped{}");
    }
  }
}

void note_allocated_types(const TranslationUnit& unit, Edits& edits) {
  const Source& source = unit.source;
  for (TokenIndex index = 0; index < source.size(); ++index) {
    if (!is_allocation(source, index) || source.origin(index) != Origin::user ||
        function_around(unit, index) == nullptr) {
      continue;
    }
    const TokenIndex first = skip_casts(source, index + 2);
    if (const TokenIndex last = operand_end(source, first); last != no_token) {
      edits.insert_before(first, " ::warpdiff::detail::note_allocated_type(");
      edits.insert_after(last, ")");
    }
  }
}

BranchDifferences compare_branches(const TranslationUnit& host, const TranslationUnit& device) {
  BranchDifferences differences;
  differences.in_common_code = fingerprints(host, is_common) != fingerprints(device, is_common) ||
                               text_outside_functions(host) != text_outside_functions(device);

  const std::set<std::string> on_device = fingerprints(device, is_device_only);
  for (const Function& function : host.outline.functions) {
    if (is_device_only(function) && host.source.origin(function.body) == Origin::user &&
        !on_device.contains(fingerprint(host.source, function))) {
      differences.device_only_bodies.insert(function.body);
    }
  }
  return differences;
}

}  // namespace warpdiff::detail::tools
