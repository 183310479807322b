#include "emu/checks/races/access_list.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <unordered_set>

namespace warpdiff::detail {

OrderedAccess AccessList::weakest_before(const WordAccess& next) {
  if (accesses_.empty() || are_morally_strong(use_.instruction, next.use.instruction, false)) {
    return {};
  }
  const OrderedAccess first = find_weaker_than(Order::happens_before, next);
  if (first.order != Order::observed) {
    return first;
  }
  const OrderedAccess unordered = find_weaker_than(Order::observed, next);
  return unordered.access != nullptr ? unordered : first;
}

OrderedAccess AccessList::find_weaker_than(Order least, const WordAccess& next) {
  // The newest is the likeliest, and makes the clearest report.
  if (const Order order = next.order_after(use_.instruction, accesses_.back()); order < least) {
    return {order, &accesses_.back()};
  }
  const std::size_t first = size() >= next.long_list ? take_shortcut(least, next) : 0;
  for (std::size_t index = first; index + 1 < size(); ++index) {
    if (const Order order = next.order_after(use_.instruction, accesses_[index]); order < least) {
      return {order, &accesses_[index]};
    }
  }
  return {};
}

std::size_t AccessList::take_shortcut(Order least, const WordAccess& next) {
  if (!shortcuts_) {
    shortcuts_ = std::make_unique<Shortcuts>();
  }
  Shortcut& best = least == Order::observed ? shortcuts_->observed : shortcuts_->happens_before;
  const VectorClock acquired_clock = next.ordering.acquired_clock(next.epoch.actor, least);
  VectorClock known = next.ordering.before_barrier(next.epoch.actor.block);
  known.join(acquired_clock);

  Shortcut own = known.includes(best.basis) ? best : Shortcut();
  const auto extend = [&](const VectorClock& clock) {
    const std::size_t before = own.count;
    while (own.count < size() && covers(clock, accesses_[own.count].epoch)) {
      ++own.count;
    }
    if (own.count != before) {
      own.basis.join(clock);
    }
  };
  extend(acquired_clock);  // First without the block's own barrier, so that it serves other blocks
                           // too.
  extend(known);
  if (own.count >= best.count) {
    best = own;
  }
  return own.count;
}

void AccessList::add(const WordAccess& next) {
  while (!accesses_.empty() && next.subsumes(accesses_.back().epoch)) {
    accesses_.pop_back();
  }
  if (shortcuts_) {
    shortcuts_->observed.count = std::min(shortcuts_->observed.count, size());
    shortcuts_->happens_before.count = std::min(shortcuts_->happens_before.count, size());
  }
  make_room(next);
  push_back({next.epoch});
}

void AccessList::make_room(const WordAccess& next) {
  if (size() < next.long_list || size() < accesses_.capacity()) {
    return;
  }
  drop_before_unreleased(next.ordering);
  if (2 * size() > accesses_.capacity()) {
    drop_repeats();
    accesses_.reserve(2 * size());
  }
  shortcuts_.reset();
}

/// Nothing can be ordered after a lost access, unless it has observers, so it stands in for any.
void AccessList::drop_before_unreleased(const Ordering& ordering) {
  const auto unreleased =
      std::find_if(accesses_.rbegin(), accesses_.rend(), [&](const PastAccess& past) {
        return !past.observers && ordering.is_never_released(past.epoch);
      });
  if (unreleased != accesses_.rend()) {
    accesses_.erase(accesses_.begin(), std::prev(unreleased.base()));
  }
}

/// Threads that spin take turns to add to a list. A thread's later access stands in for its earlier
/// ones, unless it has observers, which order it alone.
void AccessList::drop_repeats() {
  std::unordered_set<std::uint64_t> seen;
  const auto is_repeat = [&](const PastAccess& access) {
    const auto actor = std::bit_cast<std::uint64_t>(access.epoch.actor);
    return access.observers ? seen.contains(actor) : !seen.insert(actor).second;
  };
  const auto kept = std::remove_if(accesses_.rbegin(), accesses_.rend(), is_repeat);
  accesses_.erase(accesses_.begin(), kept.base());
}

void AccessList::clear() {
  accesses_.clear();
  shortcuts_.reset();
}

}  // namespace warpdiff::detail
