#include "emu/checks/races/word_history.hpp"

#include <algorithm>
#include <utility>

namespace warpdiff::detail {
namespace {

/// Gives its index, and adds it if need be.
std::uint32_t list_for(std::vector<AccessList>& lists, const WordUse& use) {
  const auto index =
      static_cast<std::uint32_t>(std::ranges::find(lists, use, &AccessList::use) - lists.begin());
  if (index == lists.size()) {
    lists.emplace_back(use);
  }
  return index;
}

/// True if all in the list that the access conflicts with happen before it.
bool check_list(const WordAccess& access, AccessList& list, std::vector<Conflict>& conflicts) {
  if (!access.use.conflicts_with(list.use())) {
    return true;
  }
  const OrderedAccess weakest = list.weakest_before(access);
  access.note_if_race(list.use(), weakest, conflicts);
  return weakest.order == Order::happens_before;
}

}  // namespace

/// A store reads nothing. But if the last write happens before it, whoever sees the store can no
/// longer see that write, which comes to the same.
bool WordHistory::is_observed_by(const WordAccess& access) const {
  const auto last = std::find_if(sources_.rbegin(), sources_.rend(), [&](const Source& source) {
    return source.use.bytes == access.use.bytes;
  });
  if (last == sources_.rend()) {
    return false;
  }
  const Epoch written = last->access.epoch;
  const ThreadId actor = access.epoch.actor;
  const Instruction& instruction = access.use.instruction;
  return are_morally_strong(last->use.instruction, instruction,
                            written.actor.block == actor.block) &&
         (is_read(instruction.type) ||
          access.ordering.order(written, actor) == Order::happens_before);
}

void WordHistory::record(const WordAccess& access, bool observes, MemoryOrder order,
                         std::vector<Conflict>& conflicts) {
  find_conflicts(access, conflicts);
  remember(access, observes);
  note_contribution(access, order);
}

void WordHistory::adopt(const WordUse& use, PastAccess access) {
  const std::uint32_t own = list_for(lists_, use);
  lists_[own].push_back(std::move(access));
  if (is_write(use.instruction.type)) {
    last_written_ = own;
  }
}

void WordHistory::find_conflicts(const WordAccess& access, std::vector<Conflict>& conflicts) {
  for (AccessList& list : lists_) {
    const bool follows_all = check_list(access, list, conflicts);
    if (follows_all && access.use.overwrites(list.use())) {
      list.clear();
    }
  }
  for (const Source& source : sources_) {
    if (source.use.overlaps(access.use)) {
      const Order order = access.order_after(source.use.instruction, source.access);
      access.note_if_race(source.use, {order, &source.access}, conflicts);
    }
  }
  if (access.use.instruction.type == AccessType::read) {
    for (AccessList& list : contributions_) {
      check_list(access, list, conflicts);
    }
  }
}

void WordHistory::remember(const WordAccess& access, bool observes) {
  const AccessType type = access.use.instruction.type;
  if (is_write(type) && observes) {
    prune_sources(access);
  } else if (is_write(type)) {
    retire_sources(access);
  }
  for (Source& source : sources_) {
    if (observes && source.use.bytes == access.use.bytes) {
      if (!source.access.observers) {
        source.access.observers = std::make_unique<EpochSet>();
      }
      source.access.observers->insert(access.epoch);
    }
  }

  if (is_strong_write(type)) {
    sources_.push_back({access.use, {access.epoch}});
    last_written_.reset();
    return;
  }
  const std::uint32_t own = list_for(lists_, access.use);
  lists_[own].add(access);
  if (is_write(type)) {
    last_written_ = own;
  }
}

void WordHistory::note_contribution(const WordAccess& access, MemoryOrder order) {
  const AccessType type = access.use.instruction.type;
  if (type == AccessType::read) {
    return;
  }
  if (type != AccessType::atomic_update) {
    std::erase_if(contributions_,
                  [&](const AccessList& list) { return list.use().overlaps(access.use); });
  } else if (!releases(order) && !access.ordering.has_fenced(access.epoch.actor)) {
    contributions_[list_for(contributions_, access.use)].add(access);
  }
}

void WordHistory::retire_sources(const WordAccess& overwriter) {
  const auto is_overwritten = [&](const Source& source) {
    return source.use.overlaps(overwriter.use);
  };
  for (Source& source : sources_) {
    if (is_overwritten(source)) {
      AccessList& list = lists_[list_for(lists_, source.use)];
      list.make_room(overwriter);
      list.push_back(std::move(source.access));
    }
  }
  std::erase_if(sources_, is_overwritten);
}

/// Whatever is unordered with a source is unordered with those after it too, but its scope may let
/// it off. So for block scope, and for the wider ones, the last writes of two blocks are kept: what
/// is morally strong with both of those is morally strong with all before them.
void WordHistory::prune_sources(const WordAccess& newest) {
  const bool narrow = newest.use.instruction.scope == Scope::block;
  bool has_other_block = false;
  for (std::size_t index = sources_.size(); index-- > 0;) {
    const Source& source = sources_[index];
    if (source.use.bytes != newest.use.bytes ||
        (source.use.instruction.scope == Scope::block) != narrow) {
      continue;
    }
    if (!has_other_block && source.access.epoch.actor.block != newest.epoch.actor.block) {
      has_other_block = true;
    } else {
      sources_.erase(sources_.begin() + static_cast<std::ptrdiff_t>(index));
    }
  }
}

void WordHistory::set_value(std::uint32_t value) {
  if (last_written_) {
    lists_[*last_written_].set_newest_value(value);
  } else {
    sources_.back().access.value = value;
  }
}

std::size_t WordHistory::bytes_held() const {
  std::size_t total = sizeof *this + sources_.capacity() * sizeof(Source);
  for (const AccessList& list : lists_) {
    total += list.bytes_held();
  }
  for (const AccessList& list : contributions_) {
    total += list.bytes_held();
  }
  return total;
}

}  // namespace warpdiff::detail
