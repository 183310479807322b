#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "emu/checks/races/ordering.hpp"

namespace warpdiff::detail::emu {

/// An access that a later access may still race with.
struct PastAccess {
  Epoch epoch;
  /// For a store: the value of the whole word afterwards.
  std::uint32_t value = 0;
  /// For a strong write: the accesses that read its value, or a value derived from it. Whatever
  /// happens after one of them also happens after the write. Null if there were none.
  std::unique_ptr<EpochSet> observers;
};

/// A past access, and how it is ordered before a new access.
struct OrderedAccess {
  Order order = Order::happens_before;
  /// May be null if `order` is happens_before.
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
  /// If the earlier access is a plain write: the value of the word afterwards.
  std::uint32_t value = 0;

  [[nodiscard]] Address first_byte() const { return word + std::countr_zero(bytes); }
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

  /// Whether this use conflicts with everything that `other` conflicts with, in any threads.
  [[nodiscard]] bool overwrites(const WordUse& other) const {
    return is_write(instruction.type) && !is_strong(instruction.type) &&
           (other.bytes & ~bytes) == 0;
  }
};

/// The part of a new access that falls in one word.
struct WordAccess {
  const Ordering& ordering;
  /// The thread whose past comes before the access. For asynchronous work, that is its issuer.
  ThreadId actor;
  Epoch epoch;
  WordUse use;
  Address word;
  bool is_shared;
  /// The length at which a list counts as long; see History's constructor.
  std::size_t long_list;

  /// How `past` is ordered before this access. A morally strong pair counts as ordered.
  [[nodiscard]] Order order_after(const Instruction& earlier, const PastAccess& past) const;
  /// Whether everything that races with an earlier access of the same use races with this one too.
  [[nodiscard]] bool subsumes(Epoch past) const;
  /// Adds a conflict if this access races with `past`, an earlier access that conflicts with it.
  void note_if_race(const WordUse& past_use, OrderedAccess past,
                    std::vector<Conflict>& conflicts) const;
};

/// The accesses that one instruction has made to the same bytes of a word, oldest first.
class AccessList {
 public:
  explicit AccessList(const WordUse& use) : use_(use) {}

  [[nodiscard]] const WordUse& use() const { return use_; }
  [[nodiscard]] std::size_t bytes_held() const {
    return sizeof *this + accesses_.capacity() * sizeof(PastAccess);
  }

  /// Finds the access in the list that is least ordered before `next`.
  OrderedAccess weakest_before(const WordAccess& next);
  /// Appends an access that will have no observers, and drops the newest accesses that it subsumes.
  void add(const WordAccess& next);
  /// Prunes a long list that is full. Call it before adding an access.
  void make_room(const WordAccess& next);
  void push_back(PastAccess access) { accesses_.push_back(std::move(access)); }
  void set_newest_value(std::uint32_t value) { accesses_.back().value = value; }
  void clear() {
    accesses_.clear();
    shortcuts_.reset();
  }

 private:
  /// The first `count` accesses are ordered before any thread whose clock includes `basis`. This
  /// saves each of many threads from checking a long list in full.
  struct Shortcut {
    std::size_t count = 0;
    VectorClock basis;
  };

  struct Shortcuts {
    Shortcut observed;
    Shortcut happens_before;
  };

  [[nodiscard]] std::size_t size() const { return accesses_.size(); }
  OrderedAccess find_weaker_than(Order least, const WordAccess& next);
  /// How many of the oldest accesses are known to have at least the given order.
  std::size_t take_shortcut(Order least, const WordAccess& next);
  void drop_before_unreleased(const Ordering& ordering);
  void drop_repeats();

  WordUse use_;
  std::vector<PastAccess> accesses_;
  std::unique_ptr<Shortcuts> shortcuts_;
};

/// The general form of a word's history: any number and kind of accesses that may still race.
class WordHistory {
 public:
  /// Whether a strong access sees the strong writes that the word's value comes from.
  [[nodiscard]] bool is_observed_by(const WordAccess& access) const;
  /// `observes` says whether is_observed_by holds for every word that the access touches.
  void record(const WordAccess& access, bool observes, MemoryOrder order,
              std::vector<Conflict>& conflicts);
  /// Takes over an access from the compact form, which has no strong writes. Add the oldest first.
  void adopt(const WordUse& use, PastAccess access);
  /// Notes what the word holds after the write that was recorded last.
  void set_value(std::uint32_t value);
  /// An estimate, which leaves out the sets of observers.
  [[nodiscard]] std::size_t bytes_held() const;

 private:
  /// A strong write that the word's present value comes from, directly or through updates.
  struct Source {
    WordUse use;
    PastAccess access;
  };

  void remember(const WordAccess& access, bool observes);
  void note_contribution(const WordAccess& access, MemoryOrder order);
  void retire_sources(const WordAccess& overwriter);
  void prune_sources(const WordAccess& newest);

  /// Oldest first. Only sources can gain observers. A source that is overwritten moves to `lists_`.
  std::vector<Source> sources_;
  std::vector<AccessList> lists_;
  /// The atomic updates, made without a fence, since the word was last stored to or read by an
  /// atomic or volatile load. They accumulate data, so a plain read must happen after all of them,
  /// even if the reader's own update happened to come last.
  std::vector<AccessList> contributions_;
  /// The index of the list that holds the last write, unless that write was strong.
  std::optional<std::uint32_t> last_written_;
};

}  // namespace warpdiff::detail::emu
