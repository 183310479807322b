#include "core/ptx/module.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/ptx/declarations.hpp"

namespace warpdiff::detail::ptx {
namespace {

/// These directives end with their line, and have no semicolon.
bool is_line_directive(const Token& token) {
  return token.is(".version") || token.is(".target") || token.is(".address_size") ||
         token.is(".file") || token.is(".loc");
}

bool is_linkage(const Token& token) {
  return token.is(".visible") || token.is(".extern") || token.is(".weak") || token.is(".common");
}

Statement parse_instruction(Tokens tokens) {
  auto opcode = std::ranges::find_if(tokens, &Token::is_word);
  if (tokens.front().is("@") && opcode != tokens.end()) {
    ++opcode;
  }
  if (opcode == tokens.end() || !opcode->is_word()) {
    throw_syntax_error(tokens.front().line, "an instruction has no opcode");
  }
  const auto first_operand = std::find_if(opcode + 1, tokens.end(), [](const Token& token) {
    return token.kind != TokenKind::directive;
  });
  std::vector<Tokens> operands = split_at_commas({first_operand, tokens.end()});
  if (std::ranges::any_of(operands, &Tokens::empty)) {
    throw_syntax_error(tokens.front().line, "an operand is missing");
  }
  return {.tokens = tokens, .opcode = &*opcode, .operands = std::move(operands)};
}

}  // namespace

std::string line_of(const Statement& statement) {
  const std::string text(text_of(statement.tokens));
  if (statement.kind == StatementKind::label) {
    return text + ":\n";
  }
  const bool is_brace =
      statement.kind == StatementKind::open_scope || statement.kind == StatementKind::close_scope;
  return text + (is_brace || is_line_directive(statement.tokens.front()) ? "\n" : ";\n");
}

class Module::Parser {
 public:
  explicit Parser(Module& module) : module_(module), tokens_(module.tokens_) {}

  void parse() {
    while (next_ < tokens_.size()) {
      parse_top_level();
    }
  }

 private:
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    if (next_ + ahead >= tokens_.size()) {
      throw_syntax_error(tokens_.back().line, "the text ends in the middle of a statement");
    }
    return tokens_[next_ + ahead];
  }

  const Token& take() {
    const Token& token = peek();
    ++next_;
    return token;
  }

  bool take_if(std::string_view spelling) {
    const bool found = peek().is(spelling);
    next_ += found ? 1 : 0;
    return found;
  }

  [[nodiscard]] Tokens since(std::size_t start) const {
    return tokens_.subspan(start, next_ - start);
  }

  Tokens take_line() {
    const std::size_t start = next_;
    while (next_ < tokens_.size() && tokens_[next_].line == tokens_[start].line) {
      ++next_;
    }
    return since(start);
  }

  /// Consumes the terminator too, but leaves it out of the result.
  Tokens take_until(std::string_view terminator) {
    const std::size_t start = next_;
    while (!peek().is(terminator)) {
      ++next_;
    }
    const Tokens taken = since(start);
    ++next_;
    return taken;
  }

  void parse_top_level() {
    std::size_t linkages = 0;
    while (is_linkage(peek(linkages))) {
      ++linkages;
    }
    const Token& keyword = peek(linkages);
    if (keyword.is(".entry") || keyword.is(".func")) {
      add_function(parse_function());
    } else if (is_state_space(keyword)) {
      for (const Variable& variable : parse_declaration(take_until(";"))) {
        module_.variables_[variable.name] = variable;
      }
    } else if (is_line_directive(keyword)) {
      add_line_directive(take_line());
    } else if (keyword.is(".section")) {
      take_until("}");
    } else if (keyword.is(".alias")) {
      add_alias(take_until(";"));
    } else if (keyword.is(".pragma")) {
      take_until(";");
    } else {
      throw_syntax_error(keyword.line, fmt::format("`{}` cannot start a statement", keyword.text));
    }
  }

  void add_line_directive(Tokens line) {
    const Token& keyword = line.front();
    if (keyword.is(".file") && line.size() >= 3 && line[2].kind == TokenKind::string) {
      module_.files_[integer_value(line[1])] = line[2].text.substr(1, line[2].text.size() - 2);
    } else if (!keyword.is(".file") && !keyword.is(".loc")) {
      module_.preamble_.push_back(line);
    }
    if (keyword.is(".target")) {
      module_.target_ = line.subspan(1);
    }
  }

  void add_function(Function function) {
    Function& known = module_.functions_[function.name];
    if (!known.is_defined) {
      known = std::move(function);
    }
  }

  void add_alias(Tokens directive) {
    if (directive.size() != 4) {
      throw_syntax_error(directive.front().line, ".alias takes two names");
    }
    module_.aliases_[directive[1].text] = directive[3].text;
  }

  Function parse_function() {
    Function function;
    const std::size_t start = next_;
    while (is_linkage(peek())) {
      ++next_;
    }
    function.is_entry = take().is(".entry");
    if (take_if(".attribute")) {
      skip_parentheses();
    }
    function.results = parse_parameters();
    if (!peek().is_word()) {
      throw_syntax_error(peek().line, "a function has no name");
    }
    function.name = take().text;
    function.parameters = parse_parameters();
    parse_tuning_directives(function);
    function.header = since(start);
    function.is_defined = take().is("{");
    if (function.is_defined) {
      function.body = parse_body();
    }
    return function;
  }

  void skip_parentheses() {
    int depth = 0;
    do {
      const Token& token = take();
      depth += token.is("(") ? 1 : 0;
      depth -= token.is(")") ? 1 : 0;
    } while (depth > 0);
  }

  std::vector<Variable> parse_parameters() {
    std::vector<Variable> parameters;
    if (take_if("(")) {
      for (const Tokens declaration : split_at_commas(take_until(")"))) {
        if (declaration.empty()) {
          throw_syntax_error(tokens_[next_ - 1].line, "a parameter is missing");
        }
        parameters.push_back(parse_declaration(declaration).front());
      }
    }
    return parameters;
  }

  void parse_tuning_directives(Function& function) {
    while (!peek().is("{") && !peek().is(";")) {
      const Token& token = take();
      if (token.is(".pragma")) {
        take_until(";");
      } else if (token.is(".maxntid") || token.is(".reqntid")) {
        function.max_threads = integer_value(take());
        while (take_if(",")) {
          function.max_threads *= integer_value(take());
        }
      }
    }
  }

  std::vector<Statement> parse_body() {
    std::vector<Statement> body;
    int depth = 0;
    while (depth > 0 || !take_if("}")) {
      if (take_if(";")) {
        continue;
      }
      const StatementKind kind = body.emplace_back(parse_statement()).kind;
      depth += kind == StatementKind::open_scope ? 1 : 0;
      depth -= kind == StatementKind::close_scope ? 1 : 0;
    }
    return body;
  }

  Statement parse_statement() {
    const Token& first = peek();
    const Tokens first_alone(&first, 1);
    if (take_if("{")) {
      return {StatementKind::open_scope, first_alone};
    }
    if (take_if("}")) {
      return {StatementKind::close_scope, first_alone};
    }
    if (first.is_word() && peek(1).is(":")) {
      next_ += 2;
      return {StatementKind::label, first_alone};
    }
    if (is_line_directive(first)) {
      return {StatementKind::directive, take_line()};
    }
    const Tokens tokens = take_until(";");
    if (is_state_space(first) || is_linkage(first)) {
      return {.kind = StatementKind::declaration,
              .tokens = tokens,
              .declared = parse_declaration(tokens)};
    }
    if (first.kind == TokenKind::directive) {
      return {StatementKind::directive, tokens};
    }
    return parse_instruction(tokens);
  }

  Module& module_;
  Tokens tokens_;
  std::size_t next_ = 0;
};

Module::Module(std::string_view source) : tokens_(tokenize(source)) {
  Parser(*this).parse();
}

const Function* Module::find_function(std::string_view name) const {
  const auto alias = aliases_.find(name);
  const auto found = functions_.find(alias == aliases_.end() ? name : alias->second);
  return found == functions_.end() ? nullptr : &found->second;
}

const Variable* Module::find_variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

Tokens prototype_of(const Function& function) {
  const auto close = std::ranges::find(function.header, ")", &Token::text);
  const bool is_whole = !function.is_entry || close == function.header.end();
  return is_whole ? function.header : Tokens(function.header.begin(), close + 1);
}

}  // namespace warpdiff::detail::ptx
