#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "emu/checks/races/ordering.hpp"

namespace warpdiff::detail {

/// An access that a later one may still race with.
struct PastAccess {
  Epoch epoch;
  /// The word as a store left it.
  std::uint32_t value = 0;
  /// For a strong write, the accesses that saw its value, or one that came from it. What follows
  /// one of them follows the write too. Null if there were none.
  std::unique_ptr<EpochSet> observers;
};

/// A past access, and how it stands to a new one.
struct OrderedAccess {
  Order order = Order::happens_before;
  /// May be null if it happens before.
  const PastAccess* access = nullptr;
};

/// An earlier access that is not ordered before the one being recorded.
struct Conflict {
  Instruction instruction;
  Epoch epoch;
  Order order = Order::none;
  /// The aligned word, and a bit for each of its bytes that both accesses touch.
  Address word = 0;
  std::uint8_t bytes = 0;
  /// The word as an earlier plain write left it.
  std::uint32_t value = 0;

  [[nodiscard]] Address first_byte() const;
};

/// An instruction, and the bytes of a word that it touches.
struct WordUse {
  Instruction instruction;
  /// A bit for each byte.
  std::uint8_t bytes = 0;

  bool operator==(const WordUse&) const = default;

  [[nodiscard]] bool overlaps(const WordUse& other) const { return (bytes & other.bytes) != 0; }

  [[nodiscard]] bool conflicts_with(const WordUse& other) const {
    return overlaps(other) && (is_write(instruction.type) || is_write(other.instruction.type));
  }

  /// Whether this conflicts with all that the other does, whatever the threads.
  [[nodiscard]] bool overwrites(const WordUse& other) const {
    return is_write(instruction.type) && !is_strong(instruction.type) &&
           (other.bytes & ~bytes) == 0;
  }
};

/// The part of a new access that falls in one word.
struct WordAccess {
  const Ordering& ordering;
  Epoch epoch;
  WordUse use;
  Address word;
  /// See History::History.
  std::size_t long_list;

  /// A morally strong pair cannot race, so it counts as ordered.
  [[nodiscard]] Order order_after(const Instruction& earlier, const PastAccess& past) const;
  /// For an earlier access of the same use: whether all that races with it races with this too.
  [[nodiscard]] bool subsumes(Epoch past) const;
  /// For an earlier access that conflicts with this one: notes it if the two race.
  void note_if_race(const WordUse& past_use, OrderedAccess past,
                    std::vector<Conflict>& conflicts) const;
};

}  // namespace warpdiff::detail
