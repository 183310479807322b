#include "emu/ptx/constants.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <optional>
#include <utility>

#include "core/ptx/statement.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail::emu {
namespace {

/// Evaluates an integer expression, with C's precedence.
class IntegerExpression {
 public:
  IntegerExpression(ptx::Tokens tokens, const SymbolAddress& symbol_address)
      : rest_(tokens), line_(tokens.front().line), symbol_address_(symbol_address) {}

  std::uint64_t value() {
    const std::uint64_t result = binary(0);
    require(rest_.empty());
    return result;
  }

 private:
  /// The binary operators, loosest first. `<` and `>` stand for the shifts.
  static constexpr std::array<std::string_view, 6> levels{"|", "^", "&", "<>", "+-", "*/%"};
  static constexpr int most_terms = 256;

  void require(bool holds) const {
    if (!holds) {
      ptx::throw_syntax_error(line_, "this is not a constant expression");
    }
  }

  const ptx::Token& take() {
    require(!rest_.empty());
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  std::uint64_t binary(std::size_t level) {
    if (level == levels.size()) {
      return unary();
    }
    std::uint64_t left = binary(level + 1);
    while (!rest_.empty() && rest_.front().kind == ptx::TokenKind::punctuation &&
           levels[level].find(rest_.front().text) != std::string_view::npos) {
      const ptx::Token& symbol = take();
      require(!symbol.is_any({"<", ">"}) || take().is(symbol.text));
      left = apply(symbol.text.front(), left, binary(level + 1));
    }
    return left;
  }

  [[nodiscard]] std::uint64_t apply(char symbol, std::uint64_t left, std::uint64_t right) const {
    const auto signed_left = static_cast<std::int64_t>(left);
    switch (symbol) {
      case '|':
        return left | right;
      case '^':
        return left ^ right;
      case '&':
        return left & right;
      case '<':
        return left << right % 64;
      case '>':
        return signed_left >> right % 64;
      case '+':
        return left + right;
      case '-':
        return left - right;
      case '*':
        return left * right;
      default:
        require(static_cast<std::int64_t>(right) > 0);
        return symbol == '/' ? signed_left / static_cast<std::int64_t>(right) : left % right;
    }
  }

  std::uint64_t in_parentheses() {
    const std::uint64_t inner = binary(0);
    require(take().is(")"));
    return inner;
  }

  std::uint64_t unary() {
    require(++terms_ <= most_terms);
    const ptx::Token& token = take();
    if (token.is_any({"+", "generic"})) {
      return unary();
    }
    if (token.is_any({"-", "~"})) {
      return ~unary() + (token.is("-") ? 1 : 0);
    }
    if (token.is("!")) {
      return unary() == 0 ? 1 : 0;
    }
    if (token.is("(")) {
      return in_parentheses();
    }
    if (token.is_word()) {
      return token.is("WARP_SZ") ? warp_size : symbol_address_(token.text);
    }
    const std::uint64_t number = ptx::integer_value(token);
    if (rest_.empty() || !rest_.front().is("(")) {
      return number;
    }
    // `0xff00(x)` picks one byte of x.
    require(number != 0);
    return (unary() & number) >> std::countr_zero(number);
  }

  ptx::Tokens rest_;
  std::size_t line_;
  const SymbolAddress& symbol_address_;
  int terms_ = 0;
};

std::uint64_t bits_of(double value, ValueType type) {
  return type.is_wide() ? std::bit_cast<std::uint64_t>(value)
                        : std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

/// The bits of a literal such as 0f3F800000, 0d3FF0000000000000 or -1.5e3.
std::optional<std::uint64_t> float_literal(std::string_view text, ValueType type) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const std::uint64_t sign = is_negative ? std::uint64_t{1} << (type.is_wide() ? 63 : 31) : 0;
  const int prefix = text.size() > 2 && text[0] == '0' ? std::tolower(text[1]) : 0;
  std::uint64_t raw = 0;
  if ((prefix == 'f' || prefix == 'd') &&
      std::from_chars(text.begin() + 2, text.end(), raw, 16).ptr == text.end()) {
    // ptxas narrows a double's value to a float, but gives a double a float's bits as they are.
    return (prefix == 'd' && !type.is_wide() ? bits_of(std::bit_cast<double>(raw), type) : raw) ^
           sign;
  }
  double value = 0;
  if (text.find_first_of(".eE") != std::string_view::npos &&
      std::from_chars(text.begin(), text.end(), value).ptr == text.end()) {
    return bits_of(value, type) ^ sign;
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t constant_bits(ptx::Tokens expression, ValueType type,
                            const SymbolAddress& symbol_address) {
  if (const auto bits = float_literal(ptx::text_of(expression), type)) {
    return *bits;
  }
  const std::uint64_t integer = IntegerExpression(expression, symbol_address).value();
  if (type.of == ValueType::Class::floating && type.bits >= 32) {
    return bits_of(static_cast<double>(static_cast<std::int64_t>(integer)), type);
  }
  return type.of == ValueType::Class::predicate && integer != 0 ? 1 : integer;
}

ValueType scalar_type_of(ptx::Tokens specifiers) {
  using enum ValueType::Class;
  for (std::size_t index = specifiers.size(); index-- != 0;) {
    const ptx::Token& token = specifiers[index];
    if (token.is(".pred")) {
      return {predicate, 1};
    }
    const auto bits = static_cast<std::uint8_t>(8 * ptx::type_size({&token, 1}));
    if (bits != 0 && !token.text.starts_with(".v")) {
      if (token.is_any({".f32", ".f64"})) {
        return {floating, bits};
      }
      return {token.text.starts_with(".s") ? signed_integer : unsigned_integer, bits};
    }
  }
  ptx::throw_syntax_error(specifiers.empty() ? 0 : specifiers.front().line, "a type is missing");
}

std::size_t alignment_of(ptx::Tokens declaration) {
  constexpr std::size_t most = 4096;
  const auto name = std::ranges::find_if(declaration, &ptx::Token::is_word);
  // In `.param .u64 .ptr .align 16 p`, the alignment is that of what p points to.
  const ptx::Tokens specifiers(
      declaration.begin(), std::ranges::find(declaration.begin(), name, ".ptr", &ptx::Token::text));
  const auto keyword = std::ranges::find(specifiers, ".align", &ptx::Token::text);
  const std::size_t stated =
      specifiers.end() - keyword > 1 ? ptx::integer_value(keyword[1]) : ptx::type_size(specifiers);
  return std::bit_ceil(std::min(stated, most));
}

}  // namespace warpdiff::detail::emu
