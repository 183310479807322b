#include "harness/explore/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "emu/engine/random.hpp"
#include "harness/explore/case.hpp"

// What a pattern expands to is part of the format of saved cases, and so owes nothing to a library.

namespace warpdiff::detail {
namespace {

using Form = Pattern::Form;

/// In the order of the enumeration.
constexpr auto form_names = std::to_array<std::string_view>(
    {"", "rising", "falling", "random", "wide", "duplicates", "edges"});

bool is_seeded(Form form) {
  return form >= Form::random;
}

/// From 0 up to, but not including, 1.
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

/// A random way from the simplest member towards either end, divided by a random power of two.
Number wide_value(std::uint64_t bits, const Domain& domain) {
  const Number origin = domain.nearest(0);
  const NumberRange& range = domain.range();
  const bool goes_down = origin == range.most || (origin != range.least && bits % 2 == 0);
  const Number reach = (goes_down ? range.least : range.most) - origin;
  const int whole_bits = std::ilogb(std::abs(reach) + 1) + 1;
  const int binades = domain.is_float() ? 2 * whole_bits + 20 : whole_bits;
  const int shift = static_cast<int>(mix(bits) % binades);
  return domain.nearest(origin + std::ldexp(fraction_of(bits) * reach, -shift));
}

/// Counts up from the simplest member if there is room, else spreads over the whole range.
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
  const std::uint64_t bits = mix(pattern.seed, index);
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
      return uniform_value(mix(pattern.seed, bits % 3), domain);
    case Form::edges:
      if (bits % 4 == 0) {
        return domain.edges()[mix(bits) % domain.edges().size()];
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

}  // namespace warpdiff::detail
