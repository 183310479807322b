#include "emu/checks/races/word_access.hpp"

#include <algorithm>
#include <bit>

namespace warpdiff::detail {
namespace {

/// One instruction's accesses may be held in several places, and judged differently in each.
void keep_worst(const Conflict& conflict, std::vector<Conflict>& conflicts) {
  for (auto known = conflicts.rbegin(); known != conflicts.rend() && known->word == conflict.word;
       ++known) {
    if (known->instruction == conflict.instruction && known->bytes == conflict.bytes) {
      *known = std::ranges::min(*known, conflict, {}, &Conflict::order);
      return;
    }
  }
  conflicts.push_back(conflict);
}

}  // namespace

Address Conflict::first_byte() const {
  return word + static_cast<Address>(std::countr_zero(bytes));
}

Order WordAccess::order_after(const Instruction& earlier, const PastAccess& past) const {
  if (are_morally_strong(earlier, use.instruction, past.epoch.actor.block == epoch.actor.block)) {
    return Order::happens_before;
  }
  const Order direct = ordering.order(past.epoch, epoch.actor);
  if (direct == Order::happens_before || !past.observers) {
    return direct;
  }
  return std::max(direct, ordering.order(*past.observers, epoch.actor));
}

bool WordAccess::subsumes(Epoch past) const {
  // Another block's strong access may race with a block-scope atomic that this one does not.
  return (!is_strong(use.instruction.type) || past.actor.block == epoch.actor.block) &&
         ordering.order(past, epoch.actor) == Order::happens_before;
}

void WordAccess::note_if_race(const WordUse& past_use, OrderedAccess past,
                              std::vector<Conflict>& conflicts) const {
  // CUDA's own samples take a volatile or atomic access in place of the acquiring fence.
  const AccessType type = use.instruction.type;
  const bool needs_fence = type == AccessType::read || type == AccessType::write;
  if (past.order == Order::none || (past.order == Order::observed && needs_fence)) {
    keep_worst({past_use.instruction, past.access->epoch, past.order, word,
                static_cast<std::uint8_t>(past_use.bytes & use.bytes), past.access->value},
               conflicts);
  }
}

}  // namespace warpdiff::detail
