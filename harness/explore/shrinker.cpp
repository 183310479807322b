#include "harness/explore/trial.hpp"

#include <fmt/format.h>
#include <rapidcheck/Seq.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/SeqIterator.h>
#include <rapidcheck/shrink/Shrink.h>
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <set>
#include <utility>
#include <warpdiff/error.hpp>
#include "core/os/standard_error.hpp"
#include "harness/explore/chooser.hpp"
#include "harness/explore/generator.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr std::size_t longest_list = 16;

using Integers = std::vector<std::int64_t>;
using Numbers = std::vector<Number>;

bool is_option(const IntegerChoice& choice) {
  return choice.role == IntegerChoice::Role::option;
}

/// The values that are within the draw's range and below its present value.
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

// Each of the six functions below gives cases that are one step simpler than the drawn one, with
// the largest steps first. A smaller size counts as simpler whatever the data, so shrinking always
// ends.

/// One integer lowered: to an edge, by halves, or so as to keep its remainder by a power of two
/// or by the size of a block.
rc::Seq<Case> with_lower_integer(const Choices& choices, std::size_t integer) {
  const IntegerChoice& choice = choices.integers[integer];
  return with_each_value(choices.drawn, choice, lower_values(choice, choices));
}

/// One integer set to each of its lowest values and to each value just below its present one. This
/// finds failures that come and go as the integer grows.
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

/// Two integers lowered by the same amount, for a size that must equal the block's size.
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

/// One integer lowered by 1, together with other data that may keep the failure alive.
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

/// One buffer's values replaced by a constant, or by a shorter list.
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

/// One number in a buffer's list of values replaced by a simpler number.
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

class Shrinker {
 public:
  Shrinker(CaseTrial failing, const std::function<CaseTrial(const Case&)>& run, Deadline deadline)
      : failure_(failing.deciding_finding()),
        best_(std::move(failing)),
        run_(run),
        deadline_(deadline) {}

  Shrunk shrink() {
    const Progress progress(
        [this] { return fmt::format("shrinking a failure: {} cases tried", runs_.load()); });
    // After any step succeeds, the loop starts again from the first, since that may now succeed
    // too. The steps under take_one may lower a value by as little as 1, so they are not repeated
    // at once.
    while (take_all(with_lower_integer, &Choices::integers) ||
           take_all(with_plainer_pattern, &Choices::data) ||
           take_one(with_lower_pair, &Choices::integers) ||
           take_one(with_traded_integer, &Choices::integers) ||
           take_all(with_simpler_number, &Choices::data) ||
           take_one(with_swept_integer, &Choices::integers)) {
    }
    return {std::move(best_), !is_out_of_time_};
  }

 private:
  using Step = rc::Seq<Case> (*)(const Choices&, std::size_t);

  /// Applies the step to each draw in turn, and keeps the first result that still fails. Returns
  /// false if none does.
  template <class Choice>
  bool take_one(Step step, std::vector<Choice> Choices::*draws) {
    for (std::size_t index = 0; index < (best_.choices.*draws).size(); ++index) {
      if (adopt_first_failing(step(best_.choices, index))) {
        return true;
      }
    }
    return false;
  }

  template <class Choice>
  bool take_all(Step step, std::vector<Choice> Choices::*draws) {
    bool gained = false;
    while (take_one(step, draws)) {
      gained = true;
    }
    return gained;
  }

  bool adopt_first_failing(const rc::Seq<Case>& candidates) {
    for (const Case& candidate : candidates) {
      if (!tried_.insert(candidate.text()).second) {
        continue;
      }
      if (std::chrono::steady_clock::now() >= deadline_) {
        is_out_of_time_ = true;
        return false;
      }
      if (adopt_if_failing(candidate)) {
        return true;
      }
    }
    return false;
  }

  bool adopt_if_failing(const Case& candidate) {
    ++runs_;
    try {
      CaseTrial trial = run_(candidate);
      if (!trial.fails_with(failure_)) {
        return false;
      }
      best_ = std::move(trial);
      return true;
    } catch (const Error&) {
      return false;  // A case that misuses warpdiff is a different failure.
    }
  }

  const Diagnostic failure_;
  CaseTrial best_;
  const std::function<CaseTrial(const Case&)>& run_;
  Deadline deadline_;
  std::set<std::string> tried_;
  std::atomic<std::uint64_t> runs_ = 0;
  bool is_out_of_time_ = false;
};

}  // namespace

Shrunk shrink(CaseTrial failing, const std::function<CaseTrial(const Case&)>& run,
              Deadline deadline) {
  return Shrinker(std::move(failing), run, deadline).shrink();
}

}  // namespace warpdiff::detail::harness
