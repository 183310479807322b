#include "core/ptx/module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::inline core::ptx {

class Module::Parser {
 public:
  explicit Parser(Module& module) : module_(module), rest_(module.tokens_) {}

  void parse() {
    while (!rest_.empty()) {
      parse_top_level();
    }
  }

 private:
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    if (ahead >= rest_.size()) {
      throw_cut_short(module_.tokens_.back());
    }
    return rest_[ahead];
  }

  const Token& take() {
    const Token& token = peek();
    rest_ = rest_.subspan(1);
    return token;
  }

  bool take_if(std::string_view spelling) {
    const bool found = peek().is(spelling);
    rest_ = rest_.subspan(found ? 1 : 0);
    return found;
  }

  Tokens take_until(std::string_view terminator) {
    static_cast<void>(peek());
    return ptx::take_until(rest_, terminator);
  }

  void parse_top_level() {
    std::size_t linkages = 0;
    while (is_linkage(peek(linkages))) {
      ++linkages;
    }
    const Token& keyword = peek(linkages);
    if (keyword.is(".entry") || keyword.is(".func")) {
      Function function = parse_function();
      if (Function& known = module_.functions_[function.name]; !known.is_defined) {
        known = std::move(function);
      }
    } else if (is_state_space(keyword)) {
      for (const Variable& variable : parse_declaration(take_until(";"))) {
        module_.variables_[variable.name] = variable;
      }
    } else if (is_line_directive(keyword)) {
      add_line_directive(take_line(rest_));
    } else if (keyword.is(".section")) {
      add_section(take_until("}"));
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
    if (keyword.is(".version")) {
      require_known_version(line);
    }
    if (keyword.is(".target")) {
      module_.target_ = line.subspan(1);
    }
  }

  /// A new minor version only adds instructions, which are refused one by one when they are run.
  static void require_known_version(Tokens directive) {
    constexpr int newest_major_version = 9;
    const std::string_view version = text_of(directive.subspan(1));
    int major = 0;
    std::from_chars(version.begin(), version.end(), major);
    if (major > newest_major_version) {
      throw Error(fmt::format("the PTX has version {}, and warpdiff reads up to {}.x", version,
                              newest_major_version));
    }
  }

  /// A string is a label, and then its characters as numbers.
  void add_section(Tokens section) {
    std::string* text = nullptr;
    for (const Token& token :
         section.size() > 1 && section[1].is(".debug_str") ? section : Tokens()) {
      if (token.is_word()) {
        text = &module_.debug_strings_[token.text];
      } else if (text != nullptr && token.kind == TokenKind::number && !token.is("0")) {
        *text += static_cast<char>(integer_value(token));
      }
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
    const Token* const start = rest_.data();
    while (is_linkage(peek())) {
      take();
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
    function.header = {start, rest_.data()};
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
      const Tokens list = take_until(")");
      for (const Tokens declaration : split_at_commas(list)) {
        if (declaration.empty()) {
          throw_syntax_error(list.back().line, "a parameter is missing");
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
      const StatementKind kind = body.emplace_back(take_statement(rest_)).kind;
      depth += kind == StatementKind::open_scope ? 1 : 0;
      depth -= kind == StatementKind::close_scope ? 1 : 0;
    }
    return body;
  }

  Module& module_;
  Tokens rest_;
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

std::string_view Module::debug_string(std::string_view label) const {
  const auto found = debug_strings_.find(label);
  return found == debug_strings_.end() ? std::string_view() : found->second;
}

Tokens prototype_of(const Function& function) {
  const auto close = std::ranges::find(function.header, ")", &Token::text);
  const bool is_whole = !function.is_entry || close == function.header.end();
  return is_whole ? function.header : Tokens(function.header.begin(), close + 1);
}

}  // namespace warpdiff::detail::inline core::ptx
