#include "emu/checks/races/word_history.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>

namespace warpdiff::detail::emu {
namespace {

/// Adds a conflict, but keeps only the least ordered one for each earlier instruction.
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

/// Gives the index of the list for a use, and adds that list if there is none.
std::uint32_t list_for(std::vector<AccessList>& lists, const WordUse& use) {
  const auto index =
      static_cast<std::uint32_t>(std::ranges::find(lists, use, &AccessList::use) - lists.begin());
  if (index == lists.size()) {
    lists.emplace_back(use);
  }
  return index;
}

/// Notes any race with a list. Returns whether `access` follows all the entries it conflicts with.
bool check_list(const WordAccess& access, AccessList& list, std::vector<Conflict>& conflicts) {
  if (!access.use.conflicts_with(list.use())) {
    return true;
  }
  const OrderedAccess weakest = list.weakest_before(access);
  access.note_if_race(list.use(), weakest, conflicts);
  return weakest.order == Order::happens_before;
}

}  // namespace

Order WordAccess::order_after(const Instruction& earlier, const PastAccess& past) const {
  if (is_strong(earlier.type) &&
      are_morally_strong(earlier, use.instruction,
                         ordering.scope_between(past.epoch.actor, actor))) {
    return Order::happens_before;
  }
  Order order = ordering.order(past.epoch, actor);
  if (order != Order::happens_before && past.observers) {
    order = std::max(order, ordering.order(*past.observers, actor));
  }
  // An ordinary read needs no proxy fence: it is over once its value has come.
  const bool changes_proxy =
      use.instruction.is_in_async_proxy && !earlier.is_in_async_proxy && is_write(earlier.type);
  return order == Order::happens_before && changes_proxy &&
                 !ordering.is_proxied(past.epoch, actor, is_shared)
             ? Order::unfenced
             : order;
}

bool WordAccess::subsumes(Epoch past) const {
  if (past.actor == epoch.actor) {
    return past.time <= epoch.time;
  }
  // A block-scope atomic may race with another block's strong access and not with this access.
  return (!is_strong(use.instruction.type) || past.actor.block == actor.block) &&
         ordering.order(past, actor) == Order::happens_before;
}

void WordAccess::note_if_race(const WordUse& past_use, OrderedAccess past,
                              std::vector<Conflict>& conflicts) const {
  // CUDA's own samples use a volatile or atomic access in place of the acquire fence, so allow it.
  const AccessType type = use.instruction.type;
  const bool needs_fence = type == AccessType::read || type == AccessType::write;
  if (past.order != Order::happens_before && (past.order != Order::observed || needs_fence)) {
    keep_worst({past_use.instruction, past.access->epoch, past.order, word,
                static_cast<std::uint8_t>(past_use.bytes & use.bytes), past.access->value},
               conflicts);
  }
}

OrderedAccess AccessList::weakest_before(const WordAccess& next) {
  if (accesses_.empty() ||
      are_morally_strong(use_.instruction, next.use.instruction, Scope::device)) {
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
  // The newest access is the likeliest to race, and makes the clearest report.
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
  const VectorClock acquired = next.ordering.acquired_clock(next.actor, least);
  VectorClock known = next.ordering.before_barrier(next.actor.block);
  known.join(acquired);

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
  // Extend without the block's own barrier first, so that the shortcut serves other blocks too.
  extend(acquired);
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

/// An access that was never released and has no observers is ordered before nothing, so it subsumes
/// all older accesses in the list.
void AccessList::drop_before_unreleased(const Ordering& ordering) {
  const auto unreleased =
      std::find_if(accesses_.rbegin(), accesses_.rend(), [&](const PastAccess& past) {
        return !past.observers && ordering.is_never_released(past.epoch);
      });
  if (unreleased != accesses_.rend()) {
    accesses_.erase(accesses_.begin(), std::prev(unreleased.base()));
  }
}

/// Spinning threads add to a list in turn, so keep only each thread's latest access. An access with
/// observers subsumes nothing, since its observers may order it without ordering older accesses.
void AccessList::drop_repeats() {
  std::unordered_set<std::uint64_t> seen;
  const auto is_repeat = [&](const PastAccess& access) {
    const auto actor = std::bit_cast<std::uint64_t>(access.epoch.actor);
    return access.observers ? seen.contains(actor) : !seen.insert(actor).second;
  };
  const auto kept = std::remove_if(accesses_.rbegin(), accesses_.rend(), is_repeat);
  accesses_.erase(accesses_.begin(), kept.base());
}

/// A store reads nothing, but counts as an observer if the last write happens before the store. A
/// thread that sees the store can then no longer see that write, just as after an atomic update.
bool WordHistory::is_observed_by(const WordAccess& access) const {
  const auto last = std::find_if(sources_.rbegin(), sources_.rend(), [&](const Source& source) {
    return source.use.bytes == access.use.bytes;
  });
  if (last == sources_.rend()) {
    return false;
  }
  const Epoch written = last->access.epoch;
  const ThreadId actor = access.actor;
  const Instruction& instruction = access.use.instruction;
  return are_morally_strong(last->use.instruction, instruction,
                            access.ordering.scope_between(written.actor, actor)) &&
         (is_read(instruction.type) ||
          access.ordering.order(written, actor) == Order::happens_before);
}

void WordHistory::adopt(const WordUse& use, PastAccess access) {
  const std::uint32_t own = list_for(lists_, use);
  lists_[own].push_back(std::move(access));
  if (is_write(use.instruction.type)) {
    last_written_ = own;
  }
}

void WordHistory::record(const WordAccess& access, bool observes, MemoryOrder order,
                         std::vector<Conflict>& conflicts) {
  for (AccessList& list : lists_) {
    const bool follows_all = check_list(access, list, conflicts);
    if (follows_all && access.use.overwrites(list.use())) {
      list.clear();
    }
  }
  for (const Source& source : sources_) {
    if (source.use.overlaps(access.use)) {
      const Order found = access.order_after(source.use.instruction, source.access);
      access.note_if_race(source.use, {found, &source.access}, conflicts);
    }
  }
  if (access.use.instruction.type == AccessType::read) {
    for (AccessList& list : contributions_) {
      check_list(access, list, conflicts);
    }
  }
  remember(access, observes);
  note_contribution(access, order);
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
  } else if (!releases(order) && !access.ordering.has_fenced(access.actor)) {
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

/// Drops sources that newer sources subsume. An access that is unordered with one source is also
/// unordered with later ones, but may be morally strong with those in its own block. So this keeps
/// the last writes of two different blocks, separately for block scope and for wider scopes.
void WordHistory::prune_sources(const WordAccess& newest) {
  const bool narrow = newest.use.instruction.scope < Scope::device;
  bool has_other_block = false;
  for (std::size_t index = sources_.size(); index-- > 0;) {
    const Source& source = sources_[index];
    if (source.use.bytes != newest.use.bytes ||
        (source.use.instruction.scope < Scope::device) != narrow) {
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

}  // namespace warpdiff::detail::emu
