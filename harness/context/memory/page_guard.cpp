#include "harness/context/memory/page_guard.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <span>

#include "emu/engine/mapping.hpp"

namespace warpdiff::detail::harness {

using emu::page_bytes;

PageGuard::PageGuard(AddressRange memory) {
  const Address begin = (memory.begin + page_bytes - 1) / page_bytes * page_bytes;
  pages_ = {begin, std::max(begin, memory.end() / page_bytes * page_bytes) - begin};
}

std::pair<std::size_t, std::size_t> PageGuard::pages_of(AddressRange bytes) const {
  const auto offset = [&](Address address) {
    return std::clamp(address, pages_.begin, pages_.end()) - pages_.begin;
  };
  return {offset(bytes.begin) / page_bytes, (offset(bytes.end()) + page_bytes - 1) / page_bytes};
}

void PageGuard::note_change(std::size_t first, std::size_t end) {
  first_changed_ = std::min(first_changed_, first);
  changed_end_ = std::max(changed_end_, end);
}

void PageGuard::forbid(AddressRange bytes, Level level) {
  wanted_.resize(pages_.size / page_bytes);
  actual_.resize(wanted_.size());
  const auto [first, end] = pages_of(bytes);
  for (std::size_t page = first; page < end; ++page) {
    wanted_[page] = std::max(wanted_[page], level);
  }
  forbids_any_ = true;
  note_change(first, end);
}

void PageGuard::allow_all() {
  if (std::exchange(forbids_any_, false)) {
    std::ranges::fill(wanted_, none);
    note_change(0, wanted_.size());
  }
}

void PageGuard::set(std::size_t first, std::size_t end, Level level) {
  constexpr std::array protections{PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
  const auto levels = std::span(actual_).subspan(first, end - first);
  if (std::ranges::any_of(levels, [&](Level known) { return known != level; })) {
    mprotect(pointer_at(pages_.begin + first * page_bytes), levels.size() * page_bytes,
             protections[level]);
    std::ranges::fill(levels, level);
  }
}

bool PageGuard::apply() {
  for (std::size_t first = first_changed_, end = first; first < changed_end_; first = end) {
    while (end < changed_end_ && wanted_[end] == wanted_[first]) {
      ++end;
    }
    set(first, end, wanted_[first]);
  }
  first_changed_ = SIZE_MAX;
  changed_end_ = 0;
  return forbids_any_;
}

void PageGuard::open(AddressRange bytes) {
  if (const auto [first, end] = pages_of(bytes); !actual_.empty() && first < end) {
    set(first, end, none);
    note_change(first, end);
  }
}

}  // namespace warpdiff::detail::harness
