#include "harness/order/history.hpp"

#include <algorithm>
#include <iterator>

namespace warpdiff::detail::harness {
namespace {

using Entries = std::map<std::uint64_t, History::Entry>;

/// Makes an entry begin at the offset, if one lies across it. Returns the first entry from there
/// on.
Entries::iterator split_at(Entries& entries, std::uint64_t offset) {
  const auto next = entries.lower_bound(offset);
  if (next == entries.begin() || std::prev(next)->second.end <= offset) {
    return next;
  }
  History::Entry& across = std::prev(next)->second;
  const auto rest = entries.emplace_hint(next, offset, across);
  across.end = offset;
  return rest;
}

}  // namespace

// An actor's later command hides its earlier one: what is ordered after the later is after both.
void History::add(const Touch& touch, const std::shared_ptr<const Issued>& command) {
  Layer& layer = memories_[touch.memory][{command->moment.actor, touch.use}];
  layer.latest_tick = std::max(layer.latest_tick, command->moment.tick);
  Entries& entries = layer.by_begin;
  const auto last = split_at(entries, touch.end);
  std::uint64_t begin = touch.begin;
  for (auto entry = split_at(entries, touch.begin); entry != last;) {
    if (entry->second.command->moment.tick <= command->moment.tick) {
      entry = entries.erase(entry);
      continue;
    }
    if (begin < entry->first) {
      entries.emplace_hint(entry, begin, Entry{entry->first, command});
    }
    begin = entry++->second.end;
  }
  if (begin < touch.end) {
    entries.emplace_hint(last, begin, Entry{touch.end, command});
  }
}

void History::for_each_unordered(const Touch& touch, const Clock& clock, const Visit& visit) const {
  const auto memory = memories_.find(touch.memory);
  if (memory == memories_.end()) {
    return;
  }
  for (const auto& [key, layer] : memory->second) {
    if (clock.covers({key.first, layer.latest_tick})) {
      continue;
    }
    auto entry = layer.by_begin.upper_bound(touch.begin);
    if (entry != layer.by_begin.begin() && std::prev(entry)->second.end > touch.begin) {
      --entry;
    }
    for (; entry != layer.by_begin.end() && entry->first < touch.end; ++entry) {
      const auto& [end, command] = entry->second;
      if (!clock.covers(command->moment) &&
          !visit({touch.memory, std::max(entry->first, touch.begin), std::min(end, touch.end),
                  key.second},
                 command)) {
        return;
      }
    }
  }
}

bool History::has_unordered(MemoryId memory, const Clock& clock) const {
  const auto found = memories_.find(memory);
  return found != memories_.end() && std::ranges::any_of(found->second, [&](const auto& layer) {
           return !clock.covers({layer.first.first, layer.second.latest_tick});
         });
}

void History::prune(const Clock& clock) {
  for (auto memory = memories_.begin(); memory != memories_.end();) {
    auto& layers = memory->second;
    std::erase_if(layers, [&](const auto& layer) {
      return clock.covers({layer.first.first, layer.second.latest_tick});
    });
    for (auto& [key, layer] : layers) {
      if (std::exchange(layer.pruned_tick, clock.at(key.first)) != clock.at(key.first)) {
        std::erase_if(layer.by_begin, [&](const auto& entry) {
          return clock.covers(entry.second.command->moment);
        });
      }
    }
    memory = layers.empty() ? memories_.erase(memory) : std::next(memory);
  }
}

}  // namespace warpdiff::detail::harness
