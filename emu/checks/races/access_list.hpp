#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "emu/checks/races/word_access.hpp"

namespace warpdiff::detail {

/// The accesses that one instruction has made to the same bytes of a word, oldest first.
class AccessList {
 public:
  explicit AccessList(const WordUse& use) : use_(use) {}

  [[nodiscard]] const WordUse& use() const { return use_; }
  [[nodiscard]] std::size_t bytes_held() const {
    return sizeof *this + accesses_.capacity() * sizeof(PastAccess);
  }

  /// The access that is least ordered before the new one.
  OrderedAccess weakest_before(const WordAccess& next);
  /// Appends an access that will have no observers, in place of the newest that it stands in for.
  void add(const WordAccess& next);
  /// Thins out a long list that is full, before it takes an access.
  void make_room(const WordAccess& next);
  void push_back(PastAccess access) { accesses_.push_back(std::move(access)); }
  void set_newest_value(std::uint32_t value) { accesses_.back().value = value; }
  void clear();

 private:
  /// The first `count` accesses are ordered before any thread that knows all of `basis`.
  /// It saves each of many threads from going through a long list in full.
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

}  // namespace warpdiff::detail
