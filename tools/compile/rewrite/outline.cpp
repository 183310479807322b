#include "tools/compile/rewrite/outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

namespace warpdiff::detail::tools {
namespace {

/// What has been read so far of a declaration, before its body.
struct Head {
  TokenIndex begin = no_token;
  TokenIndex parameters = no_token;
  /// The last identifier before the parameters, or else the keyword `operator`.
  TokenIndex name = no_token;
  /// For a name of the form `Class::name`, the class.
  std::string_view owner;
  TokenIndex namespace_keyword = no_token;
  TokenIndex class_key = no_token;
  bool has_initializer = false;
  bool has_member_initializers = false;
  /// True after a `<` whose `>` was not found. An `=` may then start a default template argument.
  bool has_open_angle = false;
};

class Outliner {
 public:
  explicit Outliner(const Source& source) : source_(source) {}

  Outline run() && {
    read_declarations(0, source_.size());
    std::ranges::sort(outline_.functions, {}, &Function::body);
    return std::move(outline_);
  }

 private:
  // The index that a read_ function returns is that of the first token it did not read.

  /// Reads the inside of a namespace or class.
  void read_declarations(TokenIndex begin, TokenIndex end) {
    while (begin < end) {
      begin = read_declaration(begin, end);
    }
  }

  TokenIndex read_declaration(TokenIndex begin, TokenIndex end) {
    if (source_.is_any(begin, {"public", "protected", "private"}) && source_[begin + 1] == ":") {
      return begin + 2;
    }
    Head head{.begin = begin};
    TokenIndex index = begin;
    while (index < end && source_[index] != ";") {
      if (source_[index] != "{") {
        index = read_head_token(head, index);
      } else if (is_namespace_body(head, index)) {
        return read_namespace(head, index);
      } else if (is_function_body(head, index)) {
        return read_definition(head, index);
      } else if (head.class_key != no_token && !head.has_initializer &&
                 head.parameters == no_token) {
        index = read_class(std::exchange(head.class_key, no_token), index);
      } else {
        index = read_group(index);
      }
    }
    note_member_function(head, index);
    return index + 1;
  }

  TokenIndex read_head_token(Head& head, TokenIndex index) {
    const std::string_view text = source_[index];
    if (text == "(" || text == "[") {
      if (head.parameters == no_token && !head.has_initializer && opens_parameters(index)) {
        head.parameters = index;
      }
      return read_group(index);
    }
    if (head.has_initializer) {
      return index + 1;
    }
    note_name(head, index);
    if (text == "operator") {
      return skip_operator_name(index);
    }
    if (text == "<") {
      const TokenIndex close = source_.closing_angle(index);
      head.has_open_angle |= close == no_token;
      return close == no_token ? index + 1 : close + 1;
    }
    if (text == "namespace") {
      head.namespace_keyword = index;
    }
    head.has_initializer = text == "=" && !head.has_open_angle;
    head.has_member_initializers |= text == ":" && head.parameters != no_token;
    if (is_class_key(index)) {
      head.class_key = index;
    }
    return index + 1;
  }

  void note_name(Head& head, TokenIndex index) const {
    if (source_.is(index, TokenKind::identifier) && head.parameters == no_token &&
        source_[head.name] != "operator") {
      head.owner = source_[index - 1] == "::" ? source_[head.name] : std::string_view();
      head.name = index;
    }
  }

  [[nodiscard]] std::string member_key(std::string_view owner, TokenIndex name) const {
    return fmt::format("{}::{}{}", owner, source_[name], source_[name + 1]);
  }

  void note_member_function(const Head& head, TokenIndex end) {
    const auto owner = outline_.classes.find(source_.parent(head.begin));
    const ExecutionSpace space = marked_space(head.begin, end);
    if (head.parameters != no_token && owner != outline_.classes.end() &&
        space != ExecutionSpace::host) {
      member_spaces_[member_key(owner->second, head.name)] = space;
    }
  }

  [[nodiscard]] bool has_word(TokenIndex begin, TokenIndex end, std::string_view word) const {
    for (TokenIndex index = begin; index < end; index = source_.after(index)) {
      if (source_[index] == word) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] ExecutionSpace marked_space(TokenIndex begin, TokenIndex end) const {
    if (has_word(begin, end, marker::global)) {
      return ExecutionSpace::global;
    }
    if (!has_word(begin, end, marker::device)) {
      return ExecutionSpace::host;
    }
    return has_word(begin, end, marker::host) ? ExecutionSpace::host_device
                                              : ExecutionSpace::device;
  }

  [[nodiscard]] bool is_class_key(TokenIndex index) const {
    return source_.is_any(index, {"struct", "class", "union", "enum"});
  }

  [[nodiscard]] bool opens_parameters(TokenIndex index) const {
    return source_[index] == "(" &&
           !source_.is_any(index - 1,
                           {"__attribute__", "__attribute", "alignas", "decltype", "__decltype",
                            "__typeof__", "__typeof", "explicit", "requires", "noexcept"});
  }

  /// Skips the symbol in `operator<` or `operator=`, which would pass for a template or an
  /// initialiser.
  [[nodiscard]] TokenIndex skip_operator_name(TokenIndex keyword) const {
    const TokenIndex name = keyword + 1;
    return source_.is_any(name, {"(", "[", "<", "="}) ? source_.after(name) : name;
  }

  [[nodiscard]] bool is_namespace_body(const Head& head, TokenIndex brace) const {
    return head.namespace_keyword != no_token ||
           (source_[brace - 2] == "extern" && source_.is(brace - 1, TokenKind::literal));
  }

  [[nodiscard]] bool is_function_body(const Head& head, TokenIndex brace) const {
    if (head.has_initializer || is_requirement(brace)) {
      return false;
    }
    if (head.has_member_initializers) {
      return source_.is_any(brace - 1, {")", "}", "..."});
    }
    return head.parameters != no_token;
  }

  /// Whether a `{` opens a requires-expression, and not a body that follows `requires (condition)`.
  [[nodiscard]] bool is_requirement(TokenIndex brace) const {
    const TokenIndex keyword =
        source_[brace - 1] == ")" ? source_.partner(brace - 1) - 1 : brace - 1;
    return source_[keyword] == "requires" && source_.is_any(keyword - 1, {"requires", "&&", "||"});
  }

  TokenIndex read_namespace(const Head& head, TokenIndex brace) {
    std::vector<std::string_view>& names = outline_.namespaces[brace];
    for (TokenIndex index = head.namespace_keyword + 1; index < brace;
         index = source_.after(index)) {
      const bool is_inline = source_[index - 1] == "inline" || source_[index - 2] == "inline";
      const bool is_name = source_.is(index, TokenKind::identifier) &&
                           !source_.is_any(index, {"inline", "__attribute__"});
      if (is_name && !is_inline) {
        names.push_back(source_[index]);
      }
    }
    read_declarations(brace + 1, source_.partner(brace));
    return source_.after(brace);
  }

  TokenIndex read_class(TokenIndex key, TokenIndex brace) {
    outline_.classes[brace] = source_[skip_attributes(source_, key + 1)];
    read_declarations(brace + 1, source_.partner(brace));
    return source_.after(brace);
  }

  /// Reads a function's definition. A member that is defined outside its class need not repeat
  /// __device__, so the execution space of its declaration is looked up.
  TokenIndex read_definition(const Head& head, TokenIndex body) {
    const auto declared = member_spaces_.find(member_key(head.owner, head.name));
    return read_function(
        {.begin = head.begin,
         .parameters = head.parameters,
         .body = body,
         .space = declared == member_spaces_.end() ? ExecutionSpace::host : declared->second,
         .owner = head.owner});
  }

  TokenIndex read_function(Function function) {
    if (const ExecutionSpace space = marked_space(function.begin, function.body);
        space != ExecutionSpace::host) {
      function.space = space;
    }
    function.is_constexpr = has_word(function.begin, function.body, "constexpr") ||
                            has_word(function.begin, function.body, "consteval");
    function.end = source_.partner(function.body);
    outline_.functions.push_back(function);
    return read_group(function.body);
  }

  /// Searches brackets that hold statements or expressions for lambdas and local classes.
  TokenIndex read_group(TokenIndex open) {
    if (const Function lambda = lambda_at(open); lambda.body != no_token) {
      return read_function(lambda);
    }
    const TokenIndex close = source_.partner(open);
    TokenIndex index = open + 1;
    while (index < close) {
      if (source_.partner(index) > index) {
        index = read_group(index);
      } else if (const TokenIndex brace = local_class_body(index); brace != no_token) {
        index = read_class(index, brace);
      } else {
        ++index;
      }
    }
    return close + 1;
  }

  [[nodiscard]] TokenIndex local_class_body(TokenIndex key) const {
    if (!is_class_key(key)) {
      return no_token;
    }
    for (TokenIndex index = key + 1; index < source_.size(); index = source_.after(index)) {
      if (source_[index] == "{") {
        return index;
      }
      if (source_.is_any(index, {";", "=", ")", "]", "}"}) || opens_parameters(index)) {
        break;
      }
    }
    return no_token;
  }

  /// Whether a `[` may start a lambda, and not a subscript, array, structured binding or attribute.
  [[nodiscard]] bool may_open_captures(TokenIndex open) const {
    if (source_[open] != "[" || source_[open + 1] == "[" || source_.is_any(open - 1, {"[", "]"})) {
      return false;
    }
    if (source_.is_any(open - 1, {")", ">", "*", "&", "&&"})) {
      return source_.is_any(open + 1, {"]", "&", "="});
    }
    return source_.is(open - 1, TokenKind::punctuator) ||
           source_.is_any(open - 1, {"return", "else", "do"});
  }

  /// The lambda that starts at `open`. If there is none, the result's body is no_token.
  [[nodiscard]] Function lambda_at(TokenIndex open) const {
    Function lambda{.begin = open};
    if (!may_open_captures(open)) {
      return lambda;
    }
    TokenIndex index = source_.after(open);
    while (source_.is(index, TokenKind::identifier) ||
           source_.is_any(index, {"(", "[", "<", "->", "::", "*", "&", "&&"})) {
      if (lambda.parameters == no_token && opens_parameters(index)) {
        lambda.parameters = index;
      }
      index = source_[index] == "<" ? source_.closing_angle(index) + 1 : source_.after(index);
    }
    if (source_[index] == "{") {
      lambda.body = index;
    }
    return lambda;
  }

  const Source& source_;
  Outline outline_;
  /// The execution space of each member function that is declared for the device, by member_key().
  std::map<std::string, ExecutionSpace> member_spaces_;
};

}  // namespace

Outline outline_of(const Source& source) {
  return Outliner(source).run();
}

const Function* function_around(const TranslationUnit& unit, TokenIndex index) {
  const auto& [source, outline] = unit;
  for (TokenIndex open = source.parent(index); open != no_token; open = source.parent(open)) {
    const auto found = std::ranges::lower_bound(outline.functions, open, {}, &Function::body);
    if (found != outline.functions.end() && found->body == open) {
      return &*found;
    }
  }
  return nullptr;
}

std::vector<Function> device_functions(const Outline& outline) {
  std::vector<Function> found;
  for (const Function& function : outline.functions) {
    if (function.space != ExecutionSpace::host &&
        (found.empty() || found.back().end < function.body)) {
      found.push_back(function);
    }
  }
  return found;
}

}  // namespace warpdiff::detail::tools
