#pragma once

#include <optional>
#include <unordered_map>

#include "emu/checks/races/per_thread.hpp"
#include "emu/checks/races/word_access.hpp"

namespace warpdiff::detail {

/// Finds volatile data that was taken for a flag, because its writer had fenced for another reason.
///
/// Such a store is data after all if the writer goes on to signal with no fence between, and a
/// thread that has seen that signal then touches it.
class UnfencedMessages {
 public:
  void start_block(const Block& block) { mailboxes_.start_block(block); }
  void fence(const Thread& thread) { mailboxes_[thread].unsent.reset(); }
  /// Call for every strong access, in order. `may_be_data` is for a flag write
  /// that had nothing to publish. Gives the store that the access races with, if there is one.
  std::optional<Conflict> note(const Ordering& ordering, const Thread& thread,
                               const TracedAccess& access, bool may_be_data);

 private:
  struct Message {
    Instruction instruction;
    Epoch epoch;
    Address address = 0;
  };

  struct Mailbox {
    /// What the thread has stored since its last fence or signal.
    std::optional<Message> unsent;
    /// What came with the latest signal that it has seen.
    std::optional<Message> received;
  };

  PerThread<Mailbox> mailboxes_;
  /// By the address of the signal, which is in global memory.
  std::unordered_map<Address, Message> sent_;
};

}  // namespace warpdiff::detail
