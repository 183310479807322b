#include "harness/explore/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <tuple>
#include "emu/engine/random.hpp"
#include "harness/explore/case.hpp"

// Saved cases store patterns, so their expansion must never change. It therefore uses no library's
// random number generator.

namespace warpdiff::detail::harness {
namespace {

/// The members mean what they do in std::numeric_limits.
struct FloatFormat {
  int digits;
  int min_exponent;
  int max_exponent;
};

FloatFormat float_format(NumberType type) {
  if (type.kind == NumberType::Kind::bfloat) {
    return {8, -125, 128};
  }
  switch (type.size) {
    case 2:
      return {11, -13, 16};
    case 4:
      return {24, -125, 128};
    default:
      return {53, -1021, 1024};
  }
}

Number power_of_two(int exponent) {
  return std::ldexp(Number{1}, exponent);
}

/// The gap between neighbouring values of the type, around a finite number.
Number spacing_at(Number number, NumberType type) {
  if (!type.is_float()) {
    return 1;
  }
  const FloatFormat format = float_format(type);
  const int exponent = number == 0 ? format.min_exponent : std::ilogb(number) + 1;
  return power_of_two(std::max(exponent, format.min_exponent) - format.digits);
}

NumberRange finite_range(NumberType type) {
  const int bits = static_cast<int>(type.size) * 8;
  switch (type.kind) {
    case NumberType::Kind::boolean:
      return {0, 1};
    case NumberType::Kind::unsigned_integer:
      return {0, power_of_two(bits) - 1};
    case NumberType::Kind::signed_integer:
      return {-power_of_two(bits - 1), power_of_two(bits - 1) - 1};
    default:
      const FloatFormat format = float_format(type);
      const Number most = (1 - power_of_two(-format.digits)) * power_of_two(format.max_exponent);
      return {-most, most};
  }
}

/// Moves each end of a range inward to the nearest value that the type can hold.
NumberRange narrowed(const NumberRange& range, NumberType type) {
  const NumberRange whole = finite_range(type);
  const Number least = std::max(range.least, whole.least);
  const Number most = std::min(range.most, whole.most);
  // Adding 0 turns -0 into 0.
  return {std::ceil(least / spacing_at(least, type)) * spacing_at(least, type) + 0,
          std::floor(most / spacing_at(most, type)) * spacing_at(most, type) + 0};
}

std::vector<Number> edges_of(NumberType type) {
  if (!type.is_float()) {
    std::vector<Number> edges{0, 1, -1, 2};
    for (const int bits : {5, 7, 8, 15, 16, 31, 32}) {
      edges.insert(edges.end(), {power_of_two(bits) - 1, power_of_two(bits)});
    }
    return edges;
  }
  const FloatFormat format = float_format(type);
  std::vector<Number> edges{std::numeric_limits<Number>::quiet_NaN(), power_of_two(format.digits),
                            power_of_two(31), power_of_two(format.min_exponent - 1)};
  for (const Number magnitude : {Number{0}, Number{0.5}, Number{1}, spacing_at(0, type),
                                 std::numeric_limits<Number>::infinity()}) {
    edges.insert(edges.end(), {magnitude, -magnitude});
  }
  return edges;
}

using Form = Pattern::Form;

/// In the order of the enumeration.
constexpr auto form_names = std::to_array<std::string_view>(
    {"", "rising", "falling", "random", "wide", "duplicates", "edges"});

bool is_seeded(Form form) {
  return form >= Form::random;
}

/// Maps random bits to a number in [0, 1).
Number fraction_of(std::uint64_t bits) {
  return static_cast<Number>(bits) * 0x1p-64L;
}

Number uniform_value(std::uint64_t bits, const Domain& domain) {
  constexpr Number usual_magnitude = 100;
  const NumberRange range = domain.is_whole_type() ? NumberRange{domain.nearest(-usual_magnitude),
                                                                 domain.nearest(usual_magnitude)}
                                                   : domain.range();
  const Number span = range.most - range.least;
  return domain.nearest(range.least + (domain.is_float()
                                           ? fraction_of(bits) * span
                                           : std::floor(fraction_of(bits) * (span + 1))));
}

/// A value of any magnitude: a random distance from the member nearest 0 towards either end of the
/// range, divided by a random power of two.
Number wide_value(std::uint64_t bits, const Domain& domain) {
  const Number origin = domain.nearest(0);
  const NumberRange& range = domain.range();
  const bool goes_down = origin == range.most || (origin != range.least && bits % 2 == 0);
  const Number reach = (goes_down ? range.least : range.most) - origin;
  const int whole_bits = std::ilogb(std::abs(reach) + 1) + 1;
  const int binades = domain.is_float() ? 2 * whole_bits + 20 : whole_bits;
  const int shift = static_cast<int>(emu::mix(bits) % binades);
  return domain.nearest(origin + std::ldexp(fraction_of(bits) * reach, -shift));
}

/// Counts up from the member nearest 0 if the range has room for that, and otherwise spreads the
/// values evenly over the range.
Number rising_value(std::size_t index, std::size_t count, const Domain& domain) {
  const NumberRange& range = domain.range();
  const Number origin = domain.nearest(0);
  const auto last = static_cast<Number>(count - 1);
  return domain.nearest(origin + last <= range.most
                            ? origin + index
                            : range.least + (range.most - range.least) * index / last);
}

Number element_of(const Pattern& pattern, const Domain& domain, std::size_t index,
                  std::size_t count) {
  const std::uint64_t bits = emu::mix(pattern.seed, index);
  switch (pattern.form) {
    case Form::list:
      return pattern.list[index % pattern.list.size()];
    case Form::rising:
      return rising_value(index, count, domain);
    case Form::falling:
      return rising_value(count - 1 - index, count, domain);
    case Form::wide:
      return wide_value(bits, domain);
    case Form::duplicates:
      return uniform_value(emu::mix(pattern.seed, bits % 3), domain);
    case Form::edges:
      if (bits % 4 == 0) {
        return domain.edges()[emu::mix(bits) % domain.edges().size()];
      }
      break;
    case Form::random:
      break;
  }
  return uniform_value(bits, domain);
}

std::optional<Pattern> parse_list(std::string_view items, const Domain& domain) {
  Pattern pattern;
  for (std::size_t start = 0; start <= items.size();) {
    const std::size_t end = std::min(items.find(',', start), items.size());
    const std::optional<Number> number = domain.parse(items.substr(start, end - start));
    if (!number) {
      return std::nullopt;
    }
    pattern.list.push_back(*number);
    start = end + 1;
  }
  return pattern;
}

}  // namespace

Domain::Domain(NumberType type, const std::optional<NumberRange>& range)
    : type_(type), is_whole_type_(!range), range_(finite_range(type)), edges_(edges_of(type)) {
  if (range) {
    if (!std::isfinite(range->least) || !std::isfinite(range->most)) {
      throw std::invalid_argument("its range must be finite; give none to draw infinities and NaN");
    }
    range_ = narrowed(*range, type);
    if (range_.least > range_.most) {
      throw std::invalid_argument(fmt::format("its type has no value from {} to {}",
                                              static_cast<double>(range->least),
                                              static_cast<double>(range->most)));
    }
  }
  edges_.insert(edges_.end(), {range_.least, range_.most});
  std::erase_if(edges_, [&](Number edge) { return !contains(edge); });
  std::ranges::sort(edges_, is_simpler);
  const auto are_same = [](Number earlier, Number later) { return !is_simpler(earlier, later); };
  edges_.erase(std::unique(edges_.begin(), edges_.end(), are_same), edges_.end());
}

bool Domain::contains(Number number) const {
  if (!std::isfinite(number)) {
    return is_whole_type_ && is_float();
  }
  // A range that starts at 0 does not include -0, and neither does an integer type.
  const bool is_stray_zero =
      number == 0 && std::signbit(number) && (!is_float() || range_.least == 0);
  return nearest(number) == number && !is_stray_zero;
}

Number Domain::nearest(Number number) const {
  const Number within = std::clamp(number, range_.least, range_.most);
  const Number spacing = spacing_at(within, type_);
  return std::rint(within / spacing) * spacing + 0;
}

std::string Domain::text_of(Number member) const {
  if (is_float()) {
    return type_.size == sizeof(double) ? fmt::format("{}", static_cast<double>(member))
                                        : fmt::format("{}", static_cast<float>(member));
  }
  return member < 0 ? std::to_string(static_cast<std::int64_t>(member))
                    : std::to_string(static_cast<std::uint64_t>(member));
}

std::optional<Number> Domain::parse(std::string_view text) const {
  std::optional<Number> number;
  if (is_float() && type_.size == sizeof(double)) {
    number = parse_number<double>(text);
  } else if (is_float()) {
    number = parse_number<float>(text);
  } else if (text.starts_with('-')) {
    number = parse_number<std::int64_t>(text);
  } else {
    number = parse_number<std::uint64_t>(text);
  }
  // A number that a user typed for a 16-bit float may not be representable, so it is rounded.
  if (number && *number != 0 && *number >= range_.least && *number <= range_.most) {
    return nearest(*number);
  }
  return number && contains(*number) ? number : std::nullopt;
}

bool is_simpler(Number first, Number second) {
  const auto rank = [](Number number) {
    const bool is_finite = std::isfinite(number);
    return std::tuple(std::isnan(number), !is_finite, is_finite && number != std::trunc(number),
                      is_finite ? std::abs(number) : 0, std::signbit(number));
  };
  return rank(first) < rank(second);
}

std::vector<Number> expand(const Pattern& pattern, const Domain& domain, std::size_t count) {
  std::vector<Number> numbers(count);
  for (std::size_t index = 0; index < count; ++index) {
    numbers[index] = element_of(pattern, domain, index, count);
  }
  return numbers;
}

std::string text_of(const Pattern& pattern, const Domain& domain) {
  if (pattern.form == Form::list) {
    std::vector<std::string> items;
    items.reserve(pattern.list.size());
    for (const Number number : pattern.list) {
      items.push_back(domain.text_of(number));
    }
    return fmt::format("[{}]", fmt::join(items, ","));
  }
  const std::string name(form_names.at(static_cast<std::size_t>(pattern.form)));
  return is_seeded(pattern.form) ? fmt::format("{}:{}", name, pattern.seed) : name;
}

std::optional<Pattern> parse_pattern(std::string_view text, const Domain& domain) {
  if (text.starts_with('[') && text.ends_with(']')) {
    return parse_list(text.substr(1, text.size() - 2), domain);
  }
  const std::size_t colon = text.find(':');
  const auto* name = std::find(form_names.begin() + 1, form_names.end(), text.substr(0, colon));
  const auto form = static_cast<Form>(name - form_names.begin());
  if (name == form_names.end() || is_seeded(form) != (colon != std::string_view::npos)) {
    return std::nullopt;
  }
  const std::optional<std::uint32_t> seed =
      is_seeded(form) ? parse_number<std::uint32_t>(text.substr(colon + 1)) : 0;
  return seed ? std::optional(Pattern{form, *seed}) : std::nullopt;
}

}  // namespace warpdiff::detail::harness
