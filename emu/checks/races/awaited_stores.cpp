#include "emu/checks/races/awaited_stores.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace warpdiff::detail::emu {
namespace {

constexpr unsigned stale_reads = 3;

}  // namespace

AwaitedStores::Value AwaitedStores::Value::read_by(const MemoryAccess& access) {
  Value value{access.object.begin + access.offset, std::min(access.size, sizeof bits)};
  std::memcpy(&value.bits, pointer_at(value.address), value.size);
  return value;
}

void AwaitedStores::Value::write() const {
  std::memcpy(pointer_at(address), &bits, size);
}

void AwaitedStores::on_block_start(const Block& block) {
  polls_.start_block(block);
}

void AwaitedStores::on_block_end(const Block& block) {
  for (const Thread& thread : block.threads()) {
    for (Poll& poll : polls_[thread]) {
      end_poll(poll);
    }
  }
}

void AwaitedStores::on_access(const MemoryAccess& access) {
  restore();
  if (access.is_volatile && access.reads()) {
    note_read(access);
  } else if (access.is_volatile) {
    const Value old = Value::read_by(access);
    // What a thread stores itself ends no wait.
    for (Poll& poll : polls_[access.thread]) {
      if (poll.latest.address == old.address) {
        end_poll(poll);
      }
    }
    words_.try_emplace(old.address, Word{old.bits}).first->second.stores.insert(access.site);
  }
}

void AwaitedStores::note_read(const MemoryAccess& access) {
  Value value = Value::read_by(access);
  Polls& polls = polls_[access.thread];
  auto* poll =
      std::ranges::find(polls, value.address, [](const Poll& own) { return own.latest.address; });
  if (poll == polls.end()) {
    poll = &polls.back();
    end_poll(*poll);
  }
  if (const auto word = words_.find(value.address);
      ++poll->reads <= stale_reads && word != words_.end()) {
    withheld_ = value;
    value.bits = word->second.first_bits;
    value.write();
  }
  poll->has_just_changed = std::exchange(poll->latest, value).bits != value.bits;
  std::rotate(polls.begin(), poll, poll + 1);
}

void AwaitedStores::end_poll(Poll& poll) {
  const auto word = words_.find(poll.latest.address);
  if (word != words_.end() && poll.reads > stale_reads && poll.has_just_changed) {
    word->second.is_awaited = true;
  }
  poll = {};
}

void AwaitedStores::restore() {
  if (const std::optional<Value> value = std::exchange(withheld_, std::nullopt)) {
    value->write();
  }
}

std::set<CodeAddress> AwaitedStores::sites() const {
  std::set<CodeAddress> sites;
  for (const auto& [address, word] : words_) {
    if (word.is_awaited) {
      sites.insert(word.stores.begin(), word.stores.end());
    }
  }
  return sites;
}

}  // namespace warpdiff::detail::emu
