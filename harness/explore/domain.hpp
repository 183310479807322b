#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <warpdiff/draw.hpp>

namespace warpdiff::detail {

/// The numbers that a draw of values may give: all of a type, or its finite ones within a range.
class Domain {
 public:
  /// Throws std::invalid_argument if the range is not finite, or holds no value of the type.
  Domain(NumberType type, const std::optional<NumberRange>& range);

  [[nodiscard]] bool is_float() const { return type_.is_float(); }
  [[nodiscard]] bool is_whole_type() const { return is_whole_type_; }
  /// Its finite ends.
  [[nodiscard]] const NumberRange& range() const { return range_; }
  /// The members that kernels get wrong, simplest first. Saved cases depend on this list.
  [[nodiscard]] const std::vector<Number>& edges() const { return edges_; }

  [[nodiscard]] bool contains(Number number) const;
  /// The finite member that is nearest to a finite number.
  [[nodiscard]] Number nearest(Number number) const;

  /// The shortest text that parse() reads back as this member.
  [[nodiscard]] std::string text_of(Number member) const;
  [[nodiscard]] std::optional<Number> parse(std::string_view text) const;

 private:
  NumberType type_;
  bool is_whole_type_;
  NumberRange range_;
  std::vector<Number> edges_;
};

/// Finite before infinite before NaN, whole before fractional, small before large, + before -.
bool is_simpler(Number first, Number second);

}  // namespace warpdiff::detail
