#include "emu/checks/races/brief_histories.hpp"

#include <algorithm>
#include <utility>

namespace warpdiff::detail {

bool CompactHistories::record(std::size_t word, const WordAccess& access,
                              std::vector<Conflict>& conflicts) {
  const auto use = static_cast<std::size_t>(std::ranges::find(uses_, access.use) - uses_.begin());
  if (is_strong_write(access.use.instruction.type) || use == std::size_t{1} << use_bits ||
      length_of(word) == std::min(longest_history, access.long_list - 1)) {
    return false;
  }
  if (use == uses_.size()) {
    uses_.push_back(access.use);
  }
  check_and_prune(word, access, conflicts);
  push(word, access.epoch, use);
  return true;
}

void CompactHistories::set_value(std::size_t word, std::uint32_t value) {
  Link link = newest_[word];
  while (!is_write(uses_[entry(link).use].instruction.type)) {
    link = entry(link).older;
  }
  entry(link).value = value;
}

std::size_t CompactHistories::length_of(std::size_t word) {
  std::size_t length = 0;
  for (Link link = newest_[word]; link != 0; link = entry(link).older) {
    ++length;
  }
  return length;
}

void CompactHistories::check_and_prune(std::size_t word, const WordAccess& access,
                                       std::vector<Conflict>& conflicts) {
  bool has_unreleased = false;
  for (Link* link = &newest_[word]; *link != 0;) {
    const WordUse& use = uses_[entry(*link).use];
    const PastAccess past = entry(*link).access();
    bool is_needed = true;
    if (access.use.conflicts_with(use)) {
      const Order order = access.order_after(use.instruction, past);
      access.note_if_race(use, {order, &past}, conflicts);
      is_needed = order != Order::happens_before || !access.use.overwrites(use);
    }
    if (is_needed && use == access.use) {
      is_needed = !has_unreleased && !access.subsumes(past.epoch);
      has_unreleased = has_unreleased || access.ordering.is_never_released(past.epoch);
    }
    if (is_needed) {
      link = &entry(*link).older;
    } else {
      unlink(*link);
    }
  }
}

void CompactHistories::push(std::size_t word, Epoch epoch, std::size_t use) {
  if (free_ == 0) {
    entries_.emplace_back();
    free_ = static_cast<Link>(entries_.size());
  }
  const Link link = std::exchange(free_, entry(free_).older);
  entry(link) = {.older = std::exchange(newest_[word], link),
                 .thread = static_cast<std::uint16_t>(epoch.actor.thread),
                 .use = static_cast<std::uint16_t>(use),
                 .block = epoch.actor.block,
                 .time = epoch.time};
}

void CompactHistories::unlink(Link& link) {
  const Link freed = link;
  link = std::exchange(entry(freed).older, free_);
  free_ = freed;
}

WordHistory CompactHistories::take(std::size_t word) {
  std::vector<Entry> oldest_first;
  while (newest_[word] != 0) {
    oldest_first.insert(oldest_first.begin(), entry(newest_[word]));
    unlink(newest_[word]);
  }
  WordHistory history;
  for (const Entry& past : oldest_first) {
    history.adopt(uses_[past.use], past.access());
  }
  return history;
}

}  // namespace warpdiff::detail
