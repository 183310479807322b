#include "emu/checks/races/idioms.hpp"

#include <algorithm>
#include <utility>

namespace warpdiff::detail {
namespace {

/// PTX has no single access that is wider and still strong.
constexpr std::size_t widest_strong_access = 8;

AccessType atomic_type(const MemoryAccess& access) {
  if (!access.stored) {
    return AccessType::atomic_read;
  }
  return access.reads() ? AccessType::atomic_update : AccessType::atomic_store;
}

}  // namespace

void Idioms::fence(const Thread& thread) {
  Trail& trail = trails_[thread];
  const std::uint32_t phase = thread.block->phase();
  trail = {.phase = phase,
           .publishing = trail.publishing || trail.stored || trail.phase != phase,
           .fenced_in = phase};
}

/// A barrier has ordered all that an earlier fence could publish within the block. And a store that
/// follows a read of a neighbour's volatile word is a step of a reduction that trusts in lock-step.
bool Idioms::may_signal_in_block(const Trail& trail, const MemoryAccess& store) {
  const Address address = store.object.begin + store.offset;
  return trail.fenced_in == store.thread.block->phase() &&
         std::ranges::none_of(trail.reads, [&](const Read& read) {
           return read.is_volatile && read.address != address;
         });
}

AccessType Idioms::classify(const MemoryAccess& access, bool fenced) {
  Trail& trail = trails_[access.thread];
  const Address address = access.object.begin + access.offset;
  const bool is_volatile = access.is_volatile && access.size <= widest_strong_access;
  if (access.operation == Operation::read) {
    const auto replaced =
        std::ranges::find(trail.reads.begin(), trail.reads.end() - 1, access.site, &Read::site);
    std::shift_right(trail.reads.begin(), replaced + 1, 1);
    trail.reads.front() = {address, access.site, is_volatile};
    return is_volatile ? AccessType::volatile_read : AccessType::read;
  }

  const bool was_publishing = std::exchange(trail.publishing, false);
  if (access.operation == Operation::atomic) {
    // Narrow reads may seed a swap of the word that holds them, as a pair's two halves do.
    for (const Read& read : trail.reads) {
      if (access.form.kind == AtomicKind::compare_exchange &&
          read.address - address < access.size) {
        seeds_.insert(read.site);
      }
    }
    trail.stored = false;
    trail.phase = access.thread.block->phase();
    return atomic_type(access);
  }

  // `*sum += x` after a lock's acquiring fence is data. `++*turn` after its releasing one is not.
  const bool modifies =
      std::ranges::find(trail.reads, address, &Read::address) != trail.reads.end();
  trail.stored = true;
  if (!is_volatile) {
    return AccessType::write;
  }
  const bool may_signal =
      fenced && (access.object.space != Space::shared || may_signal_in_block(trail, access));
  if (!may_signal || (modifies && !was_publishing)) {
    return AccessType::volatile_write;
  }
  trail.stored = !was_publishing;  // A flag that published is no work for the next fence.
  return AccessType::flag_write;
}

std::optional<Conflict> UnfencedMessages::note(const Ordering& ordering, const Thread& thread,
                                               const TracedAccess& access, bool may_be_data) {
  if (access.location.shared) {
    return std::nullopt;
  }
  Mailbox& mailbox = mailboxes_[thread];
  const Address address = access.location.address;
  const AccessType type = access.instruction.type;

  std::optional<Conflict> conflict;
  const bool is_volatile = type == AccessType::volatile_read || type == AccessType::flag_write;
  if (const std::optional<Message>& message = mailbox.received;
      is_volatile && message && message->address == address &&
      ordering.order(message->epoch, access.actor) == Order::none) {
    const Address byte = address % word_size;
    conflict = Conflict{.instruction = message->instruction,
                        .epoch = message->epoch,
                        .word = address - byte,
                        .bytes = static_cast<std::uint8_t>(1U << byte)};
  }

  if (const auto sent = sent_.find(address); sent != sent_.end()) {
    if (is_read(type)) {
      mailbox.received = sent->second;
    }
    if (is_write(type)) {
      sent_.erase(sent);
    }
  }
  if (is_write(type)) {
    // A loop that raises many flags signals nothing about the earlier ones.
    const std::optional<Message> unsent = std::exchange(mailbox.unsent, std::nullopt);
    if (unsent && unsent->address != address && unsent->instruction != access.instruction) {
      sent_.insert_or_assign(address, *unsent);
    }
    if (may_be_data) {
      mailbox.unsent = Message{access.instruction, ordering.now(access.actor), address};
    }
  }
  return conflict;
}

}  // namespace warpdiff::detail
