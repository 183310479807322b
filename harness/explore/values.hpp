#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <warpdiff/draw.hpp>

namespace warpdiff::detail::harness {

/// The numbers that a draw of values may give: all of a type, or its finite ones within a range.
class Domain {
 public:
  /// Throws std::invalid_argument if the range is not finite, or holds no value of the type.
  Domain(NumberType type, const std::optional<NumberRange>& range);

  [[nodiscard]] bool is_float() const { return type_.is_float(); }
  [[nodiscard]] bool is_whole_type() const { return is_whole_type_; }
  /// The least and the greatest finite member.
  [[nodiscard]] const NumberRange& range() const { return range_; }
  /// The edge values, such as 0, NaN and the largest number, simplest first. Saved cases refer to
  /// positions in this list, so it must not change.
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

/// The order of simplicity: finite before infinite before NaN, then whole before fractional, small
/// before large, and positive before negative.
bool is_simpler(Number first, Number second);

/// A short description of a buffer's values. In a seeded pattern each element depends only on the
/// seed and its index, so shrinking the buffer keeps the remaining values.
struct Pattern {
  enum class Form {
    list,        ///< "[0,nan]", repeated to the end.
    rising,      ///< "rising"
    falling,     ///< "falling"
    random,      ///< "random:SEED": uniform in the range, or from -100 to 100 where none is given.
    wide,        ///< "wide:SEED": of every magnitude.
    duplicates,  ///< "duplicates:SEED": three values, over and over.
    edges,       ///< "edges:SEED": random, but one in four is an edge of the domain.
  };

  Form form = Form::list;
  std::uint32_t seed = 0;
  std::vector<Number> list;
};

std::vector<Number> expand(const Pattern& pattern, const Domain& domain, std::size_t count);

std::string text_of(const Pattern& pattern, const Domain& domain);
/// Nothing if the text is no pattern, or lists a number that is not in the domain.
std::optional<Pattern> parse_pattern(std::string_view text, const Domain& domain);

}  // namespace warpdiff::detail::harness
