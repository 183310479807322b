#include <algorithm>
#include <array>
#include <span>

#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A few orders show whether order matters at all. Many are tried before a result is called
/// unreachable.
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

std::optional<Cause> OrderExperiments::harmless_cause(std::size_t region, const Contents& other) {
  if (runs_.emulation.behaviour.read_clock) {
    return Cause::clock;
  }
  if (is_standard(runs_.rule(region)) && order_matters(region) && order_explains(region, other)) {
    return Cause::atomic_order;
  }
  return std::nullopt;
}

std::vector<Contents> OrderExperiments::reordered_results(std::size_t region, std::size_t orders) {
  for (std::size_t trial = reordered_.size(); trial < orders; ++trial) {
    Reordered& next = reordered_.emplace_back();
    const emu::Variation order{
        .schedule = schedule_of_trial(trial), .reseed = trial, .observer = &next.writes};
    next.run = runs_.emulator->try_with(order).run;
  }
  std::vector<Contents> results;
  for (const auto& [run, writes] : std::span(reordered_).first(orders)) {
    if (runs_.ended_alike(run)) {
      results.push_back(run.memory.bytes[region]);
    }
  }
  return results;
}

bool OrderExperiments::rounding_explains(std::size_t region, const Contents& other) {
  const UnexplainedDifferences differences(runs_.emulated(region), other, runs_.element(region));
  return is_standard(runs_.rule(region)) &&
         rounding_.beyond_any_rounding(region, differences).empty();
}

bool OrderExperiments::may_explain(std::size_t region, const Contents& other) {
  const emu::Behaviour& behaviour = runs_.emulation.behaviour;
  if (!behaviour.used_atomics && !behaviour.polled) {
    return false;
  }
  return std::ranges::any_of(reordered_results(region, few_orders), [&](const Contents& result) {
    return runs_.compare(region, runs_.emulated(region), result) ||
           !runs_.compare(region, other, result);
  });
}

bool OrderExperiments::order_matters(std::size_t region) {
  return runs_.emulation.behaviour.used_atomics && varies_with_order(region);
}

bool OrderExperiments::varies_with_order(std::size_t region) {
  const auto differs = [&](const Contents& result) {
    return compare_contents(runs_.emulated(region), result, runs_.element(region), compare::exact())
        .has_value();
  };
  for (std::size_t orders = 1; orders <= few_orders; ++orders) {
    if (std::ranges::any_of(reordered_results(region, orders), differs)) {
      return true;
    }
  }
  return false;
}

bool OrderExperiments::order_explains(std::size_t region, const Contents& other) {
  const std::vector<Contents> reordered = reordered_results(region, few_orders);
  const Contents& own = runs_.emulated(region);
  const Layout& element = runs_.element(region);
  const Address address = runs_.job.regions[region].address;
  const bool writers_stay = std::ranges::all_of(reordered_, [&](const Reordered& order) {
    return order.writes.footprint(address) == reordered_.front().writes.footprint(address);
  });
  const OrderEffect effect =
      effect_of_order(own, reordered, element, writers_stay ? Writers::stay : Writers::move);
  if (effect != OrderEffect::changes_values &&
      !compare_contents(own, other, element, compare::unordered())) {
    return true;
  }
  // If all orders only move the same elements around, a result with other elements is wrong.
  if (effect == OrderEffect::moves_elements ||
      has_fewer_distinct_elements(other, reordered, element)) {
    return false;
  }
  return spread_explains(region, other, few_orders) || spread_explains(region, other, many_orders);
}

bool OrderExperiments::spread_explains(std::size_t region, const Contents& other,
                                       std::size_t orders) {
  const std::vector<Contents> reordered = reordered_results(region, orders);
  const OrderRemainder remainder =
      beyond_order_spread(runs_.emulated(region), reordered, other, runs_.element(region));
  return rounding_explains(region, remainder.beyond_reach) &&
         rounding_explains(region, remainder.constant);
}

}  // namespace warpdiff::detail::harness
