#include "harness/explore/simpler.hpp"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/SeqIterator.h>
#include <rapidcheck/shrink/Shrink.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "harness/explore/dealer.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t longest_list = 16;

using Integers = std::vector<std::int64_t>;
using Numbers = std::vector<Number>;

bool is_option(const IntegerChoice& choice) {
  return choice.role == IntegerChoice::Role::option;
}

/// Those that the draw could give, and that are below its value.
Integers lower_ones(const IntegerChoice& choice, const std::set<std::int64_t>& values) {
  return {values.lower_bound(choice.least), values.lower_bound(choice.value)};
}

Integers lower_values(const IntegerChoice& choice, const Choices& choices) {
  if (is_option(choice)) {
    return {choice.options.begin(), std::ranges::find(choice.options, choice.value)};
  }
  const Integers edges = size_edges(choice.least, choice.value);
  std::set<std::int64_t> values(edges.begin(), edges.end());
  for (const std::int64_t value : rc::shrink::towards(choice.value, choice.least)) {
    values.insert(value);
  }
  std::set<std::int64_t> units = choices.block_sizes;
  units.insert(2);
  for (const std::int64_t unit : units) {
    for (std::int64_t stride = unit; stride > 1 && stride <= choice.value; stride *= 2) {
      values.insert({choice.value % stride, choice.value % stride + stride, choice.value - stride});
    }
  }
  return lower_ones(choice, values);
}

Case with_value(const Case& drawn, const IntegerChoice& choice, std::int64_t value) {
  return drawn.with(choice.name, std::to_string(value));
}

Case with_list(const Case& drawn, const DataChoice& choice, Numbers list) {
  return drawn.with(choice.name, text_of({.list = std::move(list)}, choice.domain));
}

rc::Seq<Case> with_each_value(const Case& drawn, const IntegerChoice& choice, Integers values) {
  return rc::seq::map(rc::seq::fromContainer(std::move(values)),
                      [=](std::int64_t value) { return with_value(drawn, choice, value); });
}

rc::Seq<Number> simpler_numbers(Number number, const Domain& domain) {
  constexpr Number largest_halved = 0x1p61L;
  const Number simplest = domain.edges().front();
  Numbers numbers = domain.edges();
  numbers.insert(numbers.end(), {std::trunc(number), -number});
  if (std::isfinite(number) && std::abs(number) > 1) {
    for (const int exponent : rc::shrink::towards(std::ilogb(number), 0)) {
      numbers.push_back(std::copysign(std::ldexp(Number{1}, exponent), number));
    }
  }
  if (std::abs(number) <= largest_halved && std::abs(simplest) <= largest_halved) {
    for (const std::int64_t whole : rc::shrink::towards(static_cast<std::int64_t>(number),
                                                        static_cast<std::int64_t>(simplest))) {
      numbers.push_back(domain.nearest(static_cast<Number>(whole)));
    }
  }
  std::erase_if(
      numbers, [&](Number other) { return !domain.contains(other) || !is_simpler(other, number); });
  std::ranges::sort(numbers, is_simpler);
  return rc::seq::fromContainer(std::move(numbers));
}

}  // namespace

rc::Seq<Case> with_lower_integer(const Choices& choices, std::size_t integer) {
  const IntegerChoice& choice = choices.integers[integer];
  return with_each_value(choices.drawn, choice, lower_values(choice, choices));
}

rc::Seq<Case> with_swept_integer(const Choices& choices, std::size_t integer) {
  constexpr std::int64_t from_least = 256;
  constexpr std::int64_t below_value = 64;
  const IntegerChoice& choice = choices.integers[integer];
  if (is_option(choice)) {
    return {};
  }
  std::set<std::int64_t> values;
  for (std::int64_t step = 0; step < from_least; ++step) {
    values.insert({choice.least + step, choice.value - 1 - step % below_value});
  }
  return with_each_value(choices.drawn, choice, lower_ones(choice, values));
}

rc::Seq<Case> with_lower_pair(const Choices& choices, std::size_t integer) {
  const IntegerChoice& choice = choices.integers[integer];
  std::vector<Case> cases;
  for (const std::int64_t value : lower_values(choice, choices)) {
    for (const IntegerChoice& other : choices.integers) {
      const Number lowered = Number{0} + other.value - choice.value + value;
      if (&other != &choice && !is_option(other) && lowered >= other.least &&
          lowered < other.value) {
        cases.push_back(with_value(with_value(choices.drawn, choice, value), other,
                                   static_cast<std::int64_t>(lowered)));
      }
    }
  }
  return rc::seq::fromContainer(std::move(cases));
}

rc::Seq<Case> with_traded_integer(const Choices& choices, std::size_t integer) {
  const IntegerChoice& choice = choices.integers[integer];
  if (is_option(choice) || choice.value == choice.least) {
    return {};
  }
  const Case lowered = with_value(choices.drawn, choice, choice.value - 1);
  std::vector<Case> cases;
  for (const DataChoice& data : choices.data) {
    for (const Number edge : data.domain.edges()) {
      cases.push_back(with_list(lowered, data, {edge}));
    }
    if (Numbers list = data.pattern.list; list.size() > 1) {
      std::rotate(list.begin(), list.begin() + 1, list.end());
      cases.push_back(with_list(lowered, data, std::move(list)));
    }
  }
  return rc::seq::fromContainer(std::move(cases));
}

rc::Seq<Case> with_plainer_pattern(const Choices& choices, std::size_t data) {
  const DataChoice& choice = choices.data[data];
  const Numbers& list = choice.pattern.list;
  if (list.size() == 1) {
    return {};
  }
  std::vector<Numbers> lists;
  for (const Number edge : choice.domain.edges()) {
    lists.push_back({edge});
  }
  if (choice.pattern.form == Pattern::Form::list) {
    for (const Numbers& shorter : rc::shrink::removeChunks(list)) {
      lists.push_back(shorter);
    }
  } else {
    const Numbers all = expand(choice.pattern, choice.domain, choice.count);
    const auto length = static_cast<std::ptrdiff_t>(std::min(all.size(), longest_list));
    lists.emplace_back(all.begin(), all.begin() + length);
    lists.emplace_back(all.end() - length, all.end());
  }
  std::erase(lists, Numbers{});
  return rc::seq::map(rc::seq::fromContainer(std::move(lists)),
                      [choice, drawn = choices.drawn](Numbers plainer) {
                        return with_list(drawn, choice, std::move(plainer));
                      });
}

rc::Seq<Case> with_simpler_number(const Choices& choices, std::size_t data) {
  const DataChoice& choice = choices.data[data];
  const auto simpler = [domain = choice.domain](Number number) {
    return simpler_numbers(number, domain);
  };
  return rc::seq::map(rc::shrink::eachElement(choice.pattern.list, simpler),
                      [choice, drawn = choices.drawn](Numbers list) {
                        return with_list(drawn, choice, std::move(list));
                      });
}

}  // namespace warpdiff::detail
