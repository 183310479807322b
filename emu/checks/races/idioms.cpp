#include "emu/checks/races/idioms.hpp"

#include <algorithm>
#include <utility>

namespace warpdiff::detail::emu {
namespace {

/// PTX has no strong access that is wider than this.
constexpr std::size_t widest_strong_access = 8;

AccessType atomic_type(const MemoryAccess& access) {
  if (!access.stored) {
    return AccessType::atomic_read;
  }
  return access.reads() ? AccessType::atomic_update : AccessType::atomic_store;
}

}  // namespace

void Idioms::fence(const Thread& thread) {
  ThreadState& state = states_[thread];
  const std::uint32_t phase = thread.block->phase();
  state = {.phase = phase,
           .publishing = state.publishing || state.stored || state.phase != phase,
           .fenced_in = phase,
           .lock = state.lock,
           .has_stored_under_lock = state.has_stored_under_lock,
           .unfenced_write = state.unfenced_write};
}

/// Whether a volatile store to shared memory may be a flag. It is not a flag if a barrier followed
/// the thread's fence, since the barrier has already ordered the block. Nor is it a flag if the
/// thread has read another volatile word, as a reduction that assumes lock-step does.
bool Idioms::may_signal_in_block(const ThreadState& state, const MemoryAccess& store) {
  const Address address = store.object.begin + store.offset;
  return state.fenced_in == store.thread.block->phase() &&
         std::ranges::none_of(state.reads, [&](const Read& read) {
           return read.is_volatile && read.address != address;
         });
}

void Idioms::follow_lock(ThreadState& state, const MemoryAccess& write) {
  const Address address = write.object.begin + write.offset;
  const bool swaps = write.operation == Operation::atomic
                         ? write.form.kind == AtomicKind::compare_exchange || write.form.is_exchange
                         : write.is_volatile && state.reads.front().address == address;
  if (address == state.lock && state.has_stored_under_lock) {
    has_seen_lock_ = true;
    const bool frees = write.operand == 0 || write.form.kind == AtomicKind::compare_exchange;
    released_ = frees ? state.unfenced_write : std::nullopt;
    state.unfenced_write.reset();
    state.lock = 0;
    state.unfenced_lock = 0;
  } else if (swaps && (state.lock == 0 || write.operation == Operation::atomic)) {
    const bool is_relaxed =
        write.operation == Operation::atomic && write.form.order == MemoryOrder::relaxed;
    state.lock = address;
    state.has_stored_under_lock = false;
    state.unfenced_lock = is_relaxed && write.object.space != Space::shared ? write.site : 0;
    state.unfenced_write.reset();
  } else {
    state.has_stored_under_lock = true;
    if (state.unfenced_lock != 0 && write.is_volatile && write.object.space != Space::shared) {
      state.unfenced_write = {state.unfenced_lock, write.site, &write.object, write.offset};
    }
  }
}

AccessType Idioms::classify(const MemoryAccess& access, bool fenced) {
  ThreadState& state = states_[access.thread];
  const Address address = access.object.begin + access.offset;
  const bool is_volatile = access.is_volatile && access.size <= widest_strong_access;
  if (access.operation == Operation::read) {
    auto* replaced = std::ranges::find(state.reads, access.site, &Read::site);
    if (replaced == state.reads.end()) {
      // An unrolled loop reads one array at many sites, and must not push out all other reads.
      const auto oldest_here = std::ranges::find(state.reads.rbegin(), state.reads.rend(),
                                                 access.object.begin, &Read::object);
      const bool is_full = state.reads.back().site != 0;
      replaced = is_full && oldest_here != state.reads.rend() ? &*oldest_here : &state.reads.back();
    }
    std::shift_right(state.reads.begin(), replaced + 1, 1);
    state.reads.front() = {address, access.object.begin, access.site, is_volatile};
    return is_volatile ? AccessType::volatile_read : AccessType::read;
  }

  if (access.writes()) {
    follow_lock(state, access);
  }
  const bool was_publishing = std::exchange(state.publishing, false);
  if (access.operation == Operation::atomic) {
    // The read may be narrower than the compare-and-swap, such as one half of a __half2.
    for (const Read& read : state.reads) {
      if (access.form.kind == AtomicKind::compare_exchange &&
          read.address - address < access.size) {
        seeds_.insert(read.site);
      }
    }
    state.stored = false;
    state.phase = access.thread.block->phase();
    return atomic_type(access);
  }

  // After a lock's acquire fence, `*sum += x` is data. After a release fence, `++*turn` is a flag.
  const bool modifies =
      std::ranges::find(state.reads, address, &Read::address) != state.reads.end();
  state.stored = true;
  if (!is_volatile) {
    return AccessType::write;
  }
  const bool may_signal =
      fenced && (access.object.space != Space::shared || may_signal_in_block(state, access));
  if (!may_signal || (modifies && !was_publishing)) {
    return AccessType::volatile_write;
  }
  state.stored = !was_publishing;  // Setting a flag leaves nothing to publish.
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
    // When one instruction sets many flags in a loop, a later flag is no signal for an earlier one.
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

}  // namespace warpdiff::detail::emu
