#include "harness/explore/chooser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <warpdiff/error.hpp>

#include "harness/explore/generator.hpp"
#include "harness/report/escaping.hpp"

namespace warpdiff {
namespace detail::harness {
namespace {

[[noreturn]] void refuse_draw(const std::string& name, const std::string& cause) {
  throw Error(fmt::format("warpdiff: cannot draw `{}`: {}", printable(name), cause));
}

int choose_in_range(Chooser& chooser, const std::string& name, IntegerChoice::Role role, int least,
                    int most) {
  const int lowest = role == IntegerChoice::Role::block_size ? 1 : 0;
  if (least < lowest || least > most) {
    refuse_draw(name, fmt::format("its range is {} to {}, but must start at {} or more and not be "
                                  "empty",
                                  least, most, lowest));
  }
  return static_cast<int>(chooser.choose(IntegerChoice{name, role, least, most}));
}

}  // namespace

std::int64_t Chooser::choose(IntegerChoice choice) {
  choice.value = generator_ != nullptr ? generator_->generate(choice) : given_value(choice);
  record(choice.name, std::to_string(choice.value));
  return choices_.integers.emplace_back(std::move(choice)).value;
}

std::vector<Number> Chooser::choose(DataChoice choice) {
  choice.pattern = generator_ != nullptr ? generator_->generate(choice) : given_pattern(choice);
  record(choice.name, text_of(choice.pattern, choice.domain));
  const DataChoice& kept = choices_.data.emplace_back(std::move(choice));
  return expand(kept.pattern, kept.domain, kept.count);
}

const Case::Entry* Chooser::unused_entry() const {
  const auto found = std::ranges::find_if(given_.entries(), [&](const Case::Entry& entry) {
    return std::ranges::count(used_, entry.name) == 0;
  });
  return found != given_.entries().end() ? &*found : nullptr;
}

std::int64_t Chooser::given_value(const IntegerChoice& choice) {
  const std::string* text = given_.find(choice.name);
  const std::optional<std::int64_t> given =
      text != nullptr ? parse_number<std::int64_t>(*text) : std::nullopt;
  std::int64_t value = std::clamp(given.value_or(choice.least), choice.least, choice.most);
  if (choice.role == IntegerChoice::Role::option) {
    const bool is_offered = given && std::ranges::count(choice.options, *given) != 0;
    value = is_offered ? *given : choice.options.front();
  }
  if (text != nullptr && *text == std::to_string(value)) {
    used_.push_back(choice.name);
  }
  return value;
}

Pattern Chooser::given_pattern(const DataChoice& choice) {
  const std::string* text = given_.find(choice.name);
  const std::optional<Pattern> given =
      text != nullptr ? parse_pattern(*text, choice.domain) : std::nullopt;
  if (!given) {
    return {.list = {choice.domain.edges().front()}};
  }
  used_.push_back(choice.name);
  return *given;
}

void Chooser::record(const std::string& name, std::string value) {
  if (!is_draw_name(name)) {
    refuse_draw(name, "a name is made of letters, digits, _ and .");
  }
  if (choices_.drawn.find(name) != nullptr) {
    refuse_draw(name, "the case has drawn it already; give each draw a name of its own");
  }
  choices_.drawn = choices_.drawn.with(name, std::move(value));
}

}  // namespace detail::harness

namespace harness = detail::harness;
using Role = harness::IntegerChoice::Role;

int Draw::size(const std::string& name, int least, int most) {
  return harness::choose_in_range(chooser_, name, Role::size, least, most);
}

int Draw::block_size(const std::string& name, int least, int most) {
  return harness::choose_in_range(chooser_, name, Role::block_size, least, most);
}

int Draw::offset(const std::string& name, int most) {
  return harness::choose_in_range(chooser_, name, Role::offset, 0, most);
}

std::size_t Draw::pick_index(const std::string& name, const std::vector<std::int64_t>& labels) {
  if (labels.empty()) {
    harness::refuse_draw(name, "it has no options");
  }
  const std::int64_t label = chooser_.choose(
      harness::IntegerChoice{.name = name, .role = Role::option, .options = labels});
  return std::ranges::find(labels, label) - labels.begin();
}

std::vector<detail::Number> Draw::numbers(const std::string& name, std::size_t count,
                                          detail::NumberType type,
                                          const std::optional<detail::NumberRange>& range) {
  constexpr std::size_t most_values = std::size_t{1} << 28;
  if (count > most_values) {
    harness::refuse_draw(name, fmt::format("{} values are over the limit of 2^28", count));
  }
  try {
    return chooser_.choose(harness::DataChoice{name, harness::Domain(type, range), count});
  } catch (const std::invalid_argument& problem) {
    harness::refuse_draw(name, problem.what());
  }
}

}  // namespace warpdiff
