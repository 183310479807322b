#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "emu/checks/races/trace.hpp"
#include "emu/checks/races/word_history.hpp"
#include "emu/engine/block.hpp"

namespace warpdiff::detail {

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

/// Recognises the two ways in which CUDA's own guide synchronises without atomics: a volatile flag
/// that is set after a fence, and a plain read that seeds a compare-and-swap loop.
class Idioms {
 public:
  void start_block(const Block& block) { trails_.start_block(block); }
  void fence(const Thread& thread);
  /// Call for every access, in order. `fenced` is Ordering::has_fenced.
  AccessType classify(const MemoryAccess& access, bool fenced);

  /// Whether the thread's next store is the first after a fence that had work to publish.
  [[nodiscard]] bool is_publishing(const Thread& thread) { return trails_[thread].publishing; }
  /// Whether some thread went from a read at this site to an atomicCAS on the same word.
  [[nodiscard]] bool seeds_a_swap(CodeAddress site) const { return seeds_.contains(site); }

 private:
  struct Read {
    Address address = 0;
    CodeAddress site = 0;
    bool is_volatile = false;
  };

  struct Trail {
    /// Its latest reads since its last fence, newest first. A loop takes one for each site.
    std::array<Read, 8> reads{};
    /// Since its last atomic or fence it has stored data, or passed a barrier after this phase.
    bool stored = false;
    std::uint32_t phase = 0;
    /// Its last fence had such work to publish, and no store has followed yet.
    bool publishing = false;
    /// The phase of its last fence.
    std::optional<std::uint32_t> fenced_in;
  };

  static bool may_signal_in_block(const Trail& trail, const MemoryAccess& store);

  PerThread<Trail> trails_;
  std::unordered_set<CodeAddress> seeds_;
};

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
