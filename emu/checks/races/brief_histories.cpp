#include "emu/checks/races/brief_histories.hpp"

#include <algorithm>
#include <utility>

namespace warpdiff::detail {

bool BriefHistories::record(std::size_t word, const WordAccess& access,
                            std::vector<Conflict>& conflicts) {
  const auto use = static_cast<std::size_t>(std::ranges::find(uses_, access.use) - uses_.begin());
  if (is_strong_write(access.use.instruction.type) || use == std::size_t{1} << use_bits ||
      length_of(word) == std::min(longest_history, access.long_list - 1)) {
    return false;
  }
  if (use == uses_.size()) {
    uses_.push_back(access.use);
  }
  judge_and_thin_out(word, access, conflicts);
  push(word, access.stamp, use);
  return true;
}

void BriefHistories::set_value(std::size_t word, std::uint32_t value) {
  Link link = newest_[word];
  while (!is_write(uses_[entry(link).use].instruction.type)) {
    link = entry(link).older;
  }
  entry(link).value = value;
}

std::size_t BriefHistories::length_of(std::size_t word) {
  std::size_t length = 0;
  for (Link link = newest_[word]; link != 0; link = entry(link).older) {
    ++length;
  }
  return length;
}

void BriefHistories::judge_and_thin_out(std::size_t word, const WordAccess& access,
                                        std::vector<Conflict>& conflicts) {
  bool has_lost_one = false;
  for (Link* link = &newest_[word]; *link != 0;) {
    const WordUse& use = uses_[entry(*link).use];
    const PastAccess past = entry(*link).access();
    bool is_needed = true;
    if (access.use.conflicts_with(use)) {
      const Order order = access.order_after(use.instruction, past);
      access.judge(use, {order, &past}, conflicts);
      is_needed = order != Order::happens_before || !access.use.overwrites(use);
    }
    if (is_needed && use == access.use) {
      is_needed = !has_lost_one && !access.stands_in_for(past.stamp);
      has_lost_one = has_lost_one || access.ordering.is_lost(past.stamp);
    }
    if (is_needed) {
      link = &entry(*link).older;
    } else {
      unlink(*link);
    }
  }
}

void BriefHistories::push(std::size_t word, Stamp stamp, std::size_t use) {
  if (free_ == 0) {
    entries_.emplace_back();
    free_ = static_cast<Link>(entries_.size());
  }
  const Link link = std::exchange(free_, entry(free_).older);
  entry(link) = {.older = std::exchange(newest_[word], link),
                 .thread = static_cast<std::uint16_t>(stamp.actor.thread),
                 .use = static_cast<std::uint16_t>(use),
                 .block = stamp.actor.block,
                 .time = stamp.time};
}

void BriefHistories::unlink(Link& link) {
  const Link freed = link;
  link = std::exchange(entry(freed).older, free_);
  free_ = freed;
}

WordHistory BriefHistories::take(std::size_t word) {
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
