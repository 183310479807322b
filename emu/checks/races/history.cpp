#include "emu/checks/races/history.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace warpdiff::detail::emu {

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

History::Page* History::page_at(Address address) {
  if (address < window_.begin || (window_end_ && address >= *window_end_)) {
    return nullptr;
  }
  const Address begin = address - address % page_bytes;
  if (latest_page_ == pages_.end() || latest_page_->first != begin) {
    const auto [page, is_new] = pages_.try_emplace(begin);
    if (is_new) {
      page->second.bytes_held = sizeof(Page);
      bytes_held_ += sizeof(Page);
    }
    latest_page_ = page;
  }
  return &latest_page_->second;
}

void History::record(const Ordering& ordering, const TracedAccess& access,
                     std::vector<Conflict>& conflicts) {
  const Epoch epoch = access.completion ? *access.completion : ordering.now(access.actor);
  const Address begin = access.location.address;
  const Address end = begin + access.size;
  const auto for_each_part = [&](auto visit) {
    for (Address word = begin - begin % word_size; word < end; word += word_size) {
      const auto from = static_cast<unsigned>(std::max(begin, word) - word);
      const auto to = static_cast<unsigned>(std::min(end, word + word_size) - word);
      const auto bytes = static_cast<std::uint8_t>((1U << to) - (1U << from));
      visit(WordAccess{ordering,
                       access.actor,
                       epoch,
                       {access.instruction, bytes},
                       word,
                       access.location.shared,
                       long_list_});
    }
  };

  bool observes = is_strong(access.instruction.type);
  for_each_part([&](const WordAccess& part) { observes = observes && is_observed_by(part); });
  for_each_part([&](const WordAccess& part) {
    record_word(part, observes, access.order, conflicts);
    while (bytes_held_ > window_.most_bytes_held) {
      drop_highest_page();
    }
  });
}

bool History::is_observed_by(const WordAccess& access) {
  Page* page = page_at(access.word);
  const WordHistory* full = page != nullptr ? page->find_full(place_in_page(access.word)) : nullptr;
  return full != nullptr && full->is_observed_by(access);
}

void History::record_word(const WordAccess& access, bool observes, MemoryOrder order,
                          std::vector<Conflict>& conflicts) {
  Page* page = page_at(access.word);
  if (page == nullptr) {
    return;
  }
  const std::size_t word = place_in_page(access.word);
  WordHistory* full = page->find_full(word);
  const auto weigh = [&] {
    return page->compact.bytes_held() + (full != nullptr ? full->bytes_held() : 0);
  };
  const std::size_t before = weigh();
  if (full == nullptr && !page->compact.record(word, access, conflicts)) {
    full = &page->full.emplace(word, page->compact.take(word)).first->second;
  }
  if (full != nullptr) {
    full->record(access, observes, order, conflicts);
  }
  const std::size_t after = weigh();
  page->bytes_held = page->bytes_held + after - before;
  bytes_held_ = bytes_held_ + after - before;
}

void History::drop_highest_page() {
  const auto highest = std::prev(pages_.end());
  window_end_ = highest->first;
  bytes_held_ -= highest->second.bytes_held;
  pages_.erase(highest);
  latest_page_ = pages_.end();
}

void History::set_value(Address address, std::uint32_t value) {
  Page* page = page_at(address);
  if (page == nullptr) {
    return;
  }
  const std::size_t word = place_in_page(address);
  if (WordHistory* full = page->find_full(word)) {
    full->set_value(value);
  } else {
    page->compact.set_value(word, value);
  }
}

void History::clear() {
  pages_.clear();
  latest_page_ = pages_.end();
  bytes_held_ = 0;
}

}  // namespace warpdiff::detail::emu
