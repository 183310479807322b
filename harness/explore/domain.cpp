#include "harness/explore/domain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "harness/explore/case.hpp"

namespace warpdiff::detail {
namespace {

/// As in std::numeric_limits.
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

/// The type's outermost values within a range.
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
  // A range that starts at 0 promises no sign bit.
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
  // What was typed for a 16-bit float need not be one of its values.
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

}  // namespace warpdiff::detail
