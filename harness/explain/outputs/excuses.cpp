#include "harness/explain/outputs/excuses.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/findings/kinds.hpp"
#include "harness/compare/comparison.hpp"

namespace warpdiff::detail {
namespace {

/// A few orders show whether order matters. More are tried before a result is called out of reach.
constexpr std::size_t few_orders = 6;
constexpr std::size_t many_orders = 48;

}  // namespace

Schedule schedule_of_trial(std::size_t trial) {
  constexpr std::array extremes{Schedule::forward, Schedule::reverse};
  if (trial < extremes.size()) {
    return extremes[trial];
  }
  return trial % 2 == 0 ? Schedule::random : Schedule::preemptive;
}

std::optional<Excuses::Excuse> Excuses::find(std::size_t region, const Contents& other) {
  if (checked_.behaviour.read_clock) {
    return Excuse{Cause::clock, "the kernel reads the clock, which never runs the same twice"};
  }
  if (is_standard(setup_.uses[region].rule) && order_matters(region) &&
      order_explains(region, other)) {
    return Excuse{Cause::atomic_order,
                  "the result depends on the order of atomics: the emulator's own differs in the "
                  "same way when its threads run in other orders"};
  }
  return std::nullopt;
}

std::vector<Contents> Excuses::reordered_results(std::size_t region, std::size_t orders) {
  for (std::size_t trial = reordered_.size(); trial < orders; ++trial) {
    Reordered& next = reordered_.emplace_back();
    next.run =
        emulator_
            .try_with(
                {.schedule = schedule_of_trial(trial), .reseed = trial, .observer = &next.writes})
            .run;
  }
  std::vector<Contents> results;
  for (const auto& [run, writes] : std::span(reordered_).first(orders)) {
    if (run.finished && run.behaviour.faulted == checked_.behaviour.faulted) {
      results.push_back(run.memory.bytes[region]);
    }
  }
  return results;
}

bool Excuses::agrees(std::size_t region, const Contents& other, const Rule& rule) const {
  return !compare_contents(checked_.memory.bytes[region], other, setup_.job.regions[region].element,
                           rule);
}

bool Excuses::rounding_explains(std::size_t region, const Contents& other) {
  const Residue differences(checked_.memory.bytes[region], other,
                            setup_.job.regions[region].element);
  return is_standard(setup_.uses[region].rule) &&
         sensitivity_.beyond_rounding(region, differences).empty();
}

bool Excuses::order_matters(std::size_t region) {
  return checked_.behaviour.used_atomics &&
         !std::ranges::all_of(reordered_results(region, few_orders), [&](const Contents& result) {
           return agrees(region, result, compare::exact());
         });
}

Writers Excuses::writers_of(std::size_t region) const {
  const Address address = setup_.job.regions[region].address;
  const bool all_alike = std::ranges::all_of(reordered_, [&](const Reordered& order) {
    return order.writes.footprint(address) == reordered_.front().writes.footprint(address);
  });
  return all_alike ? Writers::stay : Writers::move;
}

bool Excuses::order_explains(std::size_t region, const Contents& other) {
  const std::vector<Contents> reordered = reordered_results(region, few_orders);
  const Layout& element = setup_.job.regions[region].element;
  const OrderEffect effect =
      effect_of_order(checked_.memory.bytes[region], reordered, element, writers_of(region));
  if (effect != OrderEffect::changes_values && agrees(region, other, compare::unordered())) {
    return true;
  }
  // If every order gives the same elements, then no order gives other ones.
  if (effect == OrderEffect::moves_elements ||
      has_fewer_distinct_elements(other, reordered, element)) {
    return false;
  }
  return spread_explains(region, other, few_orders) || spread_explains(region, other, many_orders);
}

bool Excuses::spread_explains(std::size_t region, const Contents& other, std::size_t orders) {
  const std::vector<Contents> reordered = reordered_results(region, orders);
  const OrderSpread spread(checked_.memory.bytes[region], reordered,
                           setup_.job.regions[region].element);
  const OrderSpread::Remainder remainder = spread.remainder_of(other);
  return rounding_explains(region, remainder.beyond_reach) &&
         rounding_explains(region, remainder.steady);
}

}  // namespace warpdiff::detail
