#include <fmt/format.h>

#include <vector>

#include "tools/compile/rewrite/ptx_translation.hpp"
#include "tools/compile/rewrite/steps.hpp"

namespace warpdiff::detail::tools {
namespace {

struct AsmStatement {
  TokenIndex keyword = no_token;
  /// The `(` before the assembly text.
  TokenIndex open = no_token;
  /// The execution space of the function that holds the statement.
  ExecutionSpace space = ExecutionSpace::host;
};

/// The `(` of the asm statement that starts at `keyword`, or no_token if none starts there. The asm
/// label in `int x asm("name")` is not a statement.
TokenIndex asm_parenthesis(const Source& source, TokenIndex keyword) {
  if (!source.is_any(keyword, {"asm", "__asm", "__asm__"}) ||
      !source.is_any(keyword - 1, {";", "{", "}", ":", ")", "else", "do"})) {
    return no_token;
  }
  TokenIndex open = keyword + 1;
  while (source.is(open, TokenKind::identifier)) {
    ++open;
  }
  return source[open] == "(" ? open : no_token;
}

/// The asm statements in device functions, except in warpdiff's own headers, which hold no PTX.
std::vector<AsmStatement> asm_statements(const TranslationUnit& unit) {
  std::vector<AsmStatement> statements;
  for (const Function& function : device_functions(unit.outline)) {
    for (TokenIndex index = function.body; index < function.end; ++index) {
      const TokenIndex open = asm_parenthesis(unit.source, index);
      if (open != no_token && unit.source.origin(index) != Origin::warpdiff) {
        statements.push_back({index, open, function.space});
      }
    }
  }
  return statements;
}

/// The statement's assembly template: its string literals, joined and unescaped.
std::string template_of(const Source& source, const AsmStatement& statement) {
  std::string text;
  for (TokenIndex index = statement.open + 1; source.is(index, TokenKind::literal); ++index) {
    const std::string_view literal = source[index];
    for (std::size_t at = 1; at + 1 < literal.size(); ++at) {
      if (literal[at] != '\\') {
        text += literal[at];
      } else {
        text += literal[++at] == 'n' ? '\n' : ' ';
      }
    }
  }
  return text;
}

/// The constraint string of each operand, such as "=r". The operand follows in parentheses.
std::vector<TokenIndex> constraints_of(const Source& source, const AsmStatement& statement) {
  std::vector<TokenIndex> constraints;
  for (TokenIndex index = statement.open + 1; index < source.partner(statement.open);
       index = source.after(index)) {
    if (source.is(index, TokenKind::literal) && source[index + 1] == "(") {
      constraints.push_back(index);
    }
  }
  return constraints;
}

/// Replaces the statement with code that copies the input operands to register variables, runs
/// `code`, and assigns the outputs. The operands' expressions stay where they are.
void replace_with_code(const Source& source, const AsmStatement& statement, std::string_view code,
                       Edits& edits) {
  std::string before = "do {";
  std::string assignments;
  TokenIndex first = statement.keyword;
  std::size_t number = 0;
  for (const TokenIndex constraint : constraints_of(source, statement)) {
    edits.erase(first, constraint);
    const std::string name = register_variable(std::to_string(number++));
    const std::string read = fmt::format("auto {} = {}::to_register", name, instructions_namespace);
    if (source[constraint].find_first_of("=+") == std::string_view::npos) {
      edits.replace(constraint, before + read);
      before = ";";
    } else {
      edits.replace(constraint, fmt::format("{} auto& {}_output =", before, name));
      const bool is_read = source[constraint].find('+') != std::string_view::npos;
      before = fmt::format("; {}({});", read, is_read ? name + "_output" : "0");
      assignments += fmt::format("{0}::assign({1}_output, {1}); ", instructions_namespace, name);
    }
    first = source.after(constraint + 1);
  }
  const TokenIndex close = source.partner(statement.open);
  edits.erase(first, close);
  edits.replace(close, fmt::format("{} {} {}}} while (false)", before, code, assignments));
}

void replace_with_call(const Source& source, const AsmStatement& statement, std::string call,
                       Edits& edits) {
  edits.erase(statement.keyword, source.partner(statement.open));
  edits.replace(statement.keyword, std::move(call));
}

}  // namespace

std::set<std::string> asm_places(const TranslationUnit& unit) {
  std::set<std::string> places;
  for (const AsmStatement& statement : asm_statements(unit)) {
    places.insert(unit.source.place(statement.keyword));
  }
  return places;
}

void rewrite_inline_ptx(const TranslationUnit& unit, const std::set<std::string>& ptx_places,
                        Edits& edits) {
  const Source& source = unit.source;
  const PtxTranslator translator(source);
  for (const AsmStatement& statement : asm_statements(unit)) {
    if (statement.space == ExecutionSpace::host_device &&
        !ptx_places.contains(source.place(statement.keyword))) {
      continue;
    }
    const std::string text = template_of(source, statement);
    const std::optional<std::string> code =
        source.origin(statement.keyword) == Origin::system
            ? translator.translate(text, constraints_of(source, statement).size())
            : std::nullopt;
    if (text.find_first_not_of(" \n") == std::string::npos) {
      // An empty template is a compiler barrier. Its operands are removed, because g++ rejects PTX
      // constraints.
      replace_with_call(source, statement, R"(__asm__ __volatile__("" ::: "memory"))", edits);
    } else if (code) {
      replace_with_code(source, statement, *code, edits);
    } else {
      replace_with_call(source, statement, R"(::warpdiff::detail::reach_unsupported("inline PTX"))",
                        edits);
    }
  }
}

}  // namespace warpdiff::detail::tools
