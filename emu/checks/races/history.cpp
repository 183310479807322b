#include "emu/checks/races/history.hpp"

#include <algorithm>
#include <iterator>

namespace warpdiff::detail {

WordHistory* History::Page::find_full(std::size_t word) {
  const auto found = full.find(word);
  return found != full.end() ? &found->second : nullptr;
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
  const Epoch epoch = ordering.now(access.actor);
  const Address begin = access.location.address;
  const Address end = begin + access.size;
  const auto for_each_part = [&](auto visit) {
    for (Address word = begin - begin % word_size; word < end; word += word_size) {
      const auto from = static_cast<unsigned>(std::max(begin, word) - word);
      const auto to = static_cast<unsigned>(std::min(end, word + word_size) - word);
      const auto bytes = static_cast<std::uint8_t>((1U << to) - (1U << from));
      visit(WordAccess{ordering, epoch, {access.instruction, bytes}, word, long_list_});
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

}  // namespace warpdiff::detail
