#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>

#include "emu/checks/races/idioms.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail::emu {

/// Finds the volatile stores that other threads wait for. Such a store is a message in itself, as
/// in a look-back scan, where one word holds both a sum and its status. It needs no fence.
///
/// This is an experiment, on a run with one worker whose result is thrown away. A volatile store
/// reaches each reader late: the first few reads give the word's value from before any such store.
/// A reader has waited if it kept reading that value, and stopped as soon as it saw another.
class AwaitedStores final : public AccessObserver {
 public:
  void on_block_start(const Block& block) override;
  void on_block_end(const Block& block) override;
  void on_access(const MemoryAccess& access) override;
  void on_pause(const Thread& /*thread*/) override { restore(); }

  /// The sites of the volatile stores to any word that a thread has waited for.
  [[nodiscard]] std::set<CodeAddress> sites() const;

 private:
  struct Value {
    Address address = 0;
    std::size_t size = 0;
    std::uint64_t bits = 0;

    static Value read_by(const MemoryAccess& access);
    void write() const;
  };

  /// A word that volatile stores have changed.
  struct Word {
    std::uint64_t first_bits = 0;
    std::set<CodeAddress> stores;
    bool is_awaited = false;
  };

  /// One thread's reads of one word.
  struct Poll {
    Value latest;
    unsigned reads = 0;
    bool has_just_changed = false;
  };
  /// The words that a thread has read most recently, newest first.
  using Polls = std::array<Poll, 4>;

  void note_read(const MemoryAccess& access);
  void end_poll(Poll& poll);
  void restore();

  PerThread<Polls> polls_;
  std::unordered_map<Address, Word> words_;
  /// The true value of the word whose old value is in memory for the present read.
  std::optional<Value> withheld_;
};

}  // namespace warpdiff::detail::emu
