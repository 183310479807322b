#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "emu/checks/races/trace.hpp"
#include "emu/checks/races/word_history.hpp"
#include "emu/engine/block.hpp"

namespace warpdiff::detail::emu {

/// A State for each thread of a worker's resident blocks.
template <class State>
class PerThread {
 public:
  void start_block(const Block& block) {
    states_[&block].assign(block.threads().size(), {});
    latest_block_ = nullptr;
  }

  State& operator[](const Thread& thread) {
    if (thread.block != latest_block_) {
      latest_block_ = thread.block;
      latest_states_ = states_.at(thread.block).data();
    }
    return latest_states_[thread.rank];
  }

 private:
  std::unordered_map<const Block*, std::vector<State>> states_;
  const Block* latest_block_ = nullptr;
  State* latest_states_ = nullptr;
};

/// Recognises two idioms of CUDA's programming guide that would otherwise count as races: a
/// volatile flag that is set after a fence, and a plain read that seeds a compare-and-swap loop
/// with its first expected value.
class Idioms {
 public:
  struct UnfencedWrite {
    CodeAddress lock_site = 0;
    CodeAddress site = 0;
    const MemoryObject* object = nullptr;
    std::size_t offset = 0;
  };

  void start_block(const Block& block) { states_.start_block(block); }
  void fence(const Thread& thread);
  /// Call for every access, in order. `fenced` is the result of Ordering::has_fenced.
  AccessType classify(const MemoryAccess& access, bool fenced);

  /// Whether the thread's last fence had earlier work to publish, and no store has followed it yet.
  [[nodiscard]] bool is_publishing(const Thread& thread) { return states_[thread].publishing; }
  /// Whether some thread went from a read at this site to an atomicCAS on the same word.
  [[nodiscard]] bool seeds_a_swap(CodeAddress site) const { return seeds_.contains(site); }
  /// Whether some thread read and wrote a word, with a swap or with volatile accesses, and later
  /// wrote it again after other stores.
  [[nodiscard]] bool has_seen_lock() const { return has_seen_lock_; }
  /// Call after classify(). If the access released a lock that was taken with no fence, and a
  /// volatile write was made under it, gives that write.
  std::optional<UnfencedWrite> take_unfenced_write() { return std::exchange(released_, {}); }

 private:
  struct Read {
    Address address = 0;
    /// The start of the buffer or variable.
    Address object = 0;
    CodeAddress site = 0;
    bool is_volatile = false;
  };

  struct ThreadState {
    /// The thread's latest reads since its last fence, newest first, with one entry for each site.
    std::array<Read, 8> reads{};
    /// Whether the thread has stored data since its last atomic or fence, and the block's phase
    /// then. If the phase has changed since, the next fence publishes other threads' stores too.
    bool stored = false;
    std::uint32_t phase = 0;
    /// The thread's last fence had work to publish, and no store has followed yet.
    bool publishing = false;
    /// The block's phase at the thread's last fence.
    std::optional<std::uint32_t> fenced_in;
    /// The word that the thread may hold as a lock, and whether it has stored anything else since.
    Address lock = 0;
    bool has_stored_under_lock = false;
    /// Where it took that lock, if it has not acquired since. Otherwise 0.
    CodeAddress unfenced_lock = 0;
    std::optional<UnfencedWrite> unfenced_write;
  };

  static bool may_signal_in_block(const ThreadState& state, const MemoryAccess& store);

  void follow_lock(ThreadState& state, const MemoryAccess& write);

  PerThread<ThreadState> states_;
  bool has_seen_lock_ = false;
  std::optional<UnfencedWrite> released_;
  std::unordered_set<CodeAddress> seeds_;
};

/// Finds volatile data that Idioms mistook for a flag, because the writer had fenced for another
/// reason. The store is data after all if the writer then sets a real flag with no fence between,
/// and a thread that has seen that flag accesses the data.
class UnfencedMessages {
 public:
  void start_block(const Block& block) { mailboxes_.start_block(block); }
  void fence(const Thread& thread) { mailboxes_[thread].unsent.reset(); }
  /// Call for every strong access, in order. `may_be_data` marks a flag write that had nothing to
  /// publish. Returns the earlier store that the access races with, if there is one.
  std::optional<Conflict> note(const Ordering& ordering, const Thread& thread,
                               const TracedAccess& access, bool may_be_data);

 private:
  struct Message {
    Instruction instruction;
    Epoch epoch;
    Address address = 0;
  };

  struct Mailbox {
    /// The possible data that the thread has stored since its last fence or flag write.
    std::optional<Message> unsent;
    /// The data that was stored just before the latest flag that the thread has read.
    std::optional<Message> received;
  };

  PerThread<Mailbox> mailboxes_;
  /// The data that was stored just before each flag, by the flag's address in global memory.
  std::unordered_map<Address, Message> sent_;
};

}  // namespace warpdiff::detail::emu
