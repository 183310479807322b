#include "emu/checks/races/messages.hpp"

#include <utility>

namespace warpdiff::detail {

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
