#include "harness/explore/generator.hpp"

#include <rapidcheck/Gen.h>
#include <rapidcheck/gen/Numeric.h>
#include <rapidcheck/gen/Select.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

namespace warpdiff::detail::harness {
namespace {

constexpr std::int64_t threads_per_warp = 32;
/// The first cases stay small, so that easy bugs come quickly and recordings take little room.
constexpr std::uint64_t small_cases = 8;
constexpr std::int64_t small_span = 1025;

template <class T>
T sample(rc::Random& random, const rc::Gen<T>& generator) {
  return generator(random.split(), rc::kNominalSize).value();
}

}  // namespace

std::vector<std::int64_t> size_edges(std::int64_t least, std::int64_t most) {
  std::set<std::int64_t> edges{least, least + 1, most - 1, most};
  for (std::int64_t power = 1; power <= most + 1; power *= 2) {
    edges.insert({power - 1, power, power + 1});
  }
  return {edges.lower_bound(least), edges.upper_bound(most)};
}

void CaseGenerator::start_case(std::uint64_t seed, std::uint64_t index,
                               const std::set<std::int64_t>& block_sizes) {
  random_ = rc::Random(rc::Random::Key{seed, index});
  index_ = index;
  drawn_units_.clear();
  launched_units_.assign(block_sizes.upper_bound(1), block_sizes.end());
}

std::int64_t CaseGenerator::generate(const IntegerChoice& choice) {
  std::int64_t value = 0;
  switch (choice.role) {
    case IntegerChoice::Role::size:
      return generate_size(
          choice.name, choice.least,
          index_ < small_cases ? std::min(choice.most, choice.least + small_span) : choice.most);
    case IntegerChoice::Role::offset:
      return generate_offset(choice);
    case IntegerChoice::Role::block_size:
      value = generate_block_size(choice);
      break;
    case IntegerChoice::Role::option:
      value = least_used(choice.name, choice.options);
      break;
  }
  if (value > 1 && value <= std::numeric_limits<int>::max()) {
    drawn_units_.push_back(value);
  }
  return value;
}

Pattern CaseGenerator::generate(const DataChoice& choice) {
  using Form = Pattern::Form;
  const Form form = sample(random_, rc::gen::weightedElement<Form>({{5, Form::list},
                                                                    {1, Form::rising},
                                                                    {1, Form::falling},
                                                                    {4, Form::random},
                                                                    {2, Form::wide},
                                                                    {2, Form::duplicates},
                                                                    {5, Form::edges}}));
  if (form != Form::list) {
    constexpr std::int64_t largest_seed = 99999;
    return {form, static_cast<std::uint32_t>(between(0, largest_seed))};
  }
  const std::vector<Number>& edges = choice.domain.edges();
  std::vector<std::int64_t> indices(edges.size());
  std::iota(indices.begin(), indices.end(), 0);
  return {.list = {edges[least_used(choice.name, indices)]}};
}

std::int64_t CaseGenerator::generate_size(const std::string& name, std::int64_t least,
                                          std::int64_t most) {
  const auto near_next_multiple = [&](std::int64_t unit, std::int64_t after) {
    return std::clamp((after / unit + 1) * unit + between(-1, 1), least, most);
  };
  enum class Way { edge, tiny, near_unit, near_multiple, ragged, largest };
  switch (sample(random_, rc::gen::weightedElement<Way>({{9, Way::edge},
                                                         {2, Way::tiny},
                                                         {4, Way::near_unit},
                                                         {2, Way::near_multiple},
                                                         {3, Way::ragged},
                                                         {1, Way::largest}}))) {
    case Way::edge:
      return least_used(name, size_edges(least, most));
    case Way::tiny:
      return between(least, std::min(least + 2, most));
    case Way::near_unit:
      return near_next_multiple(any_unit(), least);
    case Way::near_multiple: {
      const std::int64_t unit = between(0, 3) == 0 ? threads_per_warp : any_unit();
      return near_next_multiple(unit, of_any_magnitude(least, most));
    }
    case Way::ragged:
      return of_any_magnitude(least, most);
    case Way::largest:
      break;
  }
  return most;
}

std::int64_t CaseGenerator::generate_block_size(const IntegerChoice& choice) {
  enum class Way { power_of_two, whole_warps, edge, any };
  const auto any = static_cast<std::uint64_t>(between(choice.least, choice.most));
  std::uint64_t size = any;
  switch (
      sample(random_,
             rc::gen::weightedElement<Way>(
                 {{4, Way::power_of_two}, {2, Way::whole_warps}, {3, Way::edge}, {1, Way::any}}))) {
    case Way::power_of_two:
      size = std::bit_ceil(any) >> between(0, 4);
      break;
    case Way::whole_warps:
      size = any / threads_per_warp * threads_per_warp;
      break;
    case Way::edge:
      return least_used(choice.name, size_edges(choice.least, choice.most));
    case Way::any:
      break;
  }
  return std::clamp(static_cast<std::int64_t>(size), choice.least, choice.most);
}

std::int64_t CaseGenerator::generate_offset(const IntegerChoice& choice) {
  if (between(0, 1) == 0) {
    return least_used(choice.name, size_edges(0, choice.most));
  }
  return between(0, 1) == 0 ? 0 : std::min(of_any_magnitude(0, choice.most) | 1, choice.most);
}

std::int64_t CaseGenerator::any_unit() {
  const bool takes_drawn = launched_units_.empty() || (!drawn_units_.empty() && between(0, 2) != 0);
  const std::vector<std::int64_t>& units = takes_drawn ? drawn_units_ : launched_units_;
  return units.empty() ? threads_per_warp : sample(random_, rc::gen::elementOf(units));
}

std::int64_t CaseGenerator::least_used(const std::string& name,
                                       const std::vector<std::int64_t>& candidates) {
  std::map<std::int64_t, std::uint64_t>& uses = uses_[name];
  const auto uses_of = [&](std::int64_t value) { return uses[value]; };
  const std::uint64_t fewest = uses_of(std::ranges::min(candidates, {}, uses_of));
  std::vector<std::int64_t> left = candidates;
  std::erase_if(left, [&](std::int64_t value) { return uses_of(value) != fewest; });
  const std::int64_t value = sample(random_, rc::gen::elementOf(std::move(left)));
  ++uses[value];
  return value;
}

std::int64_t CaseGenerator::between(std::int64_t least, std::int64_t most) {
  return sample(random_, rc::gen::inRange(least, most + 1));
}

std::int64_t CaseGenerator::of_any_magnitude(std::int64_t least, std::int64_t most) {
  const std::int64_t span = most - least;
  const auto bits = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(span)));
  return least + between(0, span >> between(0, std::max<std::int64_t>(bits - 3, 0)));
}

}  // namespace warpdiff::detail::harness
