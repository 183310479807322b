#include "tests/emu/oracle.hpp"

#include <algorithm>
#include <initializer_list>

namespace warpdiff::detail::emu::test {
namespace {

using enum AccessType;

bool is_any(const Event& event, std::initializer_list<AccessType> types) {
  return event.type == Event::Type::access &&
         std::ranges::count(types, event.access.instruction.type) != 0;
}

bool reads_strongly(const Event& event) {
  return is_any(event, {volatile_read, atomic_read, atomic_update});
}

/// Departure: a volatile store is strong only if it is a flag's.
bool writes_strongly(const Event& event) {
  return is_any(event, {flag_write, atomic_store, atomic_update});
}

bool writes(const Event& event) {
  return writes_strongly(event) || is_any(event, {write, volatile_write});
}

bool has_order(const Event& event, MemoryOrder order) {
  return event.type == Event::Type::access &&
         (event.access.order == order || event.access.order == MemoryOrder::acquire_release);
}

bool overlap_completely(const Event& first, const Event& second) {
  return overlap(first, second) && first.access.size == second.access.size &&
         first.access.location.address == second.access.location.address;
}

bool same_thread_and_location(const Event& first, const Event& second) {
  return first.actor() == second.actor() && overlap_completely(first, second);
}

bool scope_includes(const Event& event, const Event& other) {
  return event.scope != Scope::block || event.block == other.block;
}

bool in_each_others_scope(const Event& first, const Event& second) {
  return scope_includes(first, second) && scope_includes(second, first);
}

bool morally_strong(const Event& first, const Event& second) {
  return (reads_strongly(first) || writes_strongly(first)) &&
         (reads_strongly(second) || writes_strongly(second)) &&
         in_each_others_scope(first, second) && overlap_completely(first, second);
}

/// `first` and then `second`.
template <class Relation>
Relation compose(const Relation& first, const Relation& second) {
  Relation both(first.size());
  for (std::size_t last = 0; last < both.size(); ++last) {
    for (std::size_t middle = 0; middle < last; ++middle) {
      if (second[last][middle]) {
        both[last] |= first[middle];
      }
    }
  }
  return both;
}

template <class Relation>
Relation either(Relation first, const Relation& second) {
  for (std::size_t event = 0; event < first.size(); ++event) {
    first[event] |= second[event];
  }
  return first;
}

template <class Relation>
Relation transitive_closure(Relation relation) {
  for (std::size_t middle = 0; middle < relation.size(); ++middle) {
    for (std::size_t last = middle + 1; last < relation.size(); ++last) {
      if (relation[last][middle]) {
        relation[last] |= relation[middle];
      }
    }
  }
  return relation;
}

}  // namespace

bool overlap(const Event& first, const Event& second, Address begin, Address end) {
  const TracedAccess& one = first.access;
  const TracedAccess& other = second.access;
  return first.type == Event::Type::access && second.type == Event::Type::access &&
         one.location.shared == other.location.shared &&
         (!one.location.shared || first.block == second.block) &&
         std::max({one.location.address, other.location.address, begin}) <
             std::min({one.location.address + one.size, other.location.address + other.size, end});
}

template <class Predicate>
Oracle::Relation Oracle::relation(Predicate precedes) const {
  Relation result(trace_.size());
  for (std::size_t later = 0; later < trace_.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      result[later][earlier] = precedes(earlier, later);
    }
  }
  return result;
}

Oracle::Oracle(const Trace& trace) : trace_(trace) {
  // A barrier or a warp sync is one event, in the program order of all who take part.
  // Departure: a thread that has ended counts as having arrived.
  block_order_ = transitive_closure(relation([&](std::size_t earlier, std::size_t later) {
    return trace[earlier].block == trace[later].block &&
           (trace[earlier].threads & (trace[later].threads | trace[later].ended)) != 0;
  }));

  const Relation follows = strong_successors();
  const Relation reads_from = relation([&](std::size_t earlier, std::size_t later) {
    return follows[later][earlier] && reads_strongly(trace[later]);
  });
  synchronise(transitive_closure(reads_from));

  // Departure: to see a strong write is also to see the one that it replaced, if that came before
  // it in base causality order.
  const Relation seen = transitive_closure(relation([&](std::size_t earlier, std::size_t later) {
    return reads_from[later][earlier] ||
           (follows[later][earlier] && base_causality_[later][earlier]);
  }));
  causality_ = either(base_causality_, compose(seen, base_causality_));
  unfenced_ = either(base_unfenced_, compose(seen, base_unfenced_));
}

/// From each write to the morally strong accesses that find its value in memory.
Oracle::Relation Oracle::strong_successors() const {
  return relation([&](std::size_t earlier, std::size_t later) {
    const auto intervenes = [&](const Event& event) {
      return writes(event) && overlap(event, trace_[later]);
    };
    return morally_strong(trace_[earlier], trace_[later]) && writes(trace_[earlier]) &&
           std::none_of(&trace_[earlier + 1], &trace_[later], intervenes);
  });
}

/// Whether a release pattern begins with `head` and holds the strong write.
bool Oracle::is_release_pattern(std::size_t head, std::size_t strong_write) const {
  if (trace_[head].type == Event::Type::fence) {
    return block_order_[strong_write][head];  // Departure: PTX asks for program order.
  }
  return has_order(trace_[head], MemoryOrder::release) &&
         same_thread_and_location(trace_[head], trace_[strong_write]);
}

/// Whether an acquire pattern holds the strong read and ends with `tail`.
bool Oracle::is_acquire_pattern(std::size_t strong_read, std::size_t tail) const {
  if (trace_[tail].type == Event::Type::fence) {
    return block_order_[tail][strong_read];  // Departure: PTX asks for program order.
  }
  return has_order(trace_[tail], MemoryOrder::acquire) &&
         same_thread_and_location(trace_[strong_read], trace_[tail]);
}

Oracle::Events Oracle::release_heads(const Events& strong_writes) const {
  Events heads;
  for (std::size_t event = 0; event < trace_.size(); ++event) {
    for (std::size_t head = 0; strong_writes[event] && head <= event; ++head) {
      heads[head] = heads[head] || is_release_pattern(head, event);
    }
  }
  return heads;
}

void Oracle::synchronise(const Relation& observation) {
  const std::size_t count = trace_.size();
  Relation synchronises(count);
  Relation has_seen(count);
  for (std::size_t reader = 0; reader < count; ++reader) {
    const Events heads = release_heads(observation[reader]);
    for (std::size_t head = 0; head < reader; ++head) {
      for (std::size_t later = reader; heads[head] && later < count; ++later) {
        if (is_acquire_pattern(reader, later) &&
            in_each_others_scope(trace_[head], trace_[later])) {
          synchronises[later].set(head);
        }
        if ((later == reader || block_order_[later][reader]) &&
            scope_includes(trace_[head], trace_[reader])) {
          has_seen[later].set(head);
        }
      }
    }
  }
  base_causality_ = transitive_closure(either(block_order_, synchronises));
  base_unfenced_ = either(has_seen, compose(base_causality_, has_seen));
}

/// Whether a plain read meets an unfenced update, with no store or poll of the word between them.
bool Oracle::is_contribution(std::size_t earlier, std::size_t later, Address word) const {
  const Event& update = trace_[earlier];
  if (!is_any(update, {atomic_update}) || !is_any(trace_[later], {read}) ||
      has_order(update, MemoryOrder::release)) {
    return false;
  }
  for (std::size_t head = 0; head < earlier; ++head) {
    if (trace_[head].type == Event::Type::fence && is_release_pattern(head, earlier)) {
      return false;
    }
  }
  return std::none_of(&trace_[earlier], &trace_[later], [&](const Event& event) {
    return overlap(event, update, word, word + word_bytes) && !is_any(event, {read, atomic_update});
  });
}

RaceVerdict Oracle::verdict(std::size_t earlier, std::size_t later, Address word) const {
  const Event& first = trace_[earlier];
  const Event& second = trace_[later];
  const bool conflict =
      overlap(first, second, word, word + word_bytes) && (writes(first) || writes(second));
  if (!conflict || morally_strong(first, second)) {
    return RaceVerdict::none;
  }
  // Departure: observation order does not put a contribution to a sum before a plain read of it.
  const bool base_only = is_contribution(earlier, later, word);
  if ((base_only ? base_causality_ : causality_)[later][earlier]) {
    return RaceVerdict::none;
  }
  if (!(base_only ? base_unfenced_ : unfenced_)[later][earlier]) {
    return RaceVerdict::error;
  }
  // Departure: when only the acquiring fence is missing, volatile and atomic accesses pass.
  return is_any(second, {read, write}) ? RaceVerdict::warning : RaceVerdict::none;
}

}  // namespace warpdiff::detail::emu::test
