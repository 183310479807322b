#include "harness/compare/comparator.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <set>

// Agreement within a tolerance is not transitive: with a tolerance of 1, {1, 2} pairs with {2, 3}
// only if the 2s stay apart. So this is maximum bipartite matching. One pass over both sides in
// sorted order pairs nearly everything, and augmenting paths settle what it leaves.

namespace warpdiff::detail::harness {
namespace {

/// An element's place in its side's sorted order.
using Slot = std::size_t;
constexpr Slot nobody = SIZE_MAX;

/// Once the sides are known to differ, at most this many more pairs are tried, to improve the count
/// of differences.
constexpr std::uint64_t tries_after_proof = std::uint64_t{1} << 22;

/// The elements of one of the two results, sorted.
class Side {
 public:
  Side(const Elements& elements, const ElementComparator& comparator)
      : partner(elements.size(), nobody), elements_(elements), positions_(elements.size()) {
    std::iota(positions_.begin(), positions_.end(), 0);
    std::ranges::stable_sort(positions_, [&](std::size_t a, std::size_t b) {
      return comparator.sorts_before(elements[a], elements[b]);
    });
  }

  [[nodiscard]] std::size_t size() const { return positions_.size(); }
  [[nodiscard]] ByteView operator[](Slot slot) const { return elements_[positions_[slot]]; }

  /// The first slot that does not sort before `element`.
  [[nodiscard]] Slot slot_for(ByteView element, const ElementComparator& comparator) const {
    const auto before = [&](std::size_t at) {
      return comparator.sorts_before(elements_[at], element);
    };
    return std::ranges::partition_point(positions_, before) - positions_.begin();
  }

  [[nodiscard]] std::vector<std::size_t> unpaired_positions() const {
    std::vector<std::size_t> unpaired;
    for (Slot slot = 0; slot < size(); ++slot) {
      if (partner[slot] == nobody) {
        unpaired.push_back(positions_[slot]);
      }
    }
    std::ranges::sort(unpaired);
    return unpaired;
  }

  /// For each slot, the slot of its partner on the other side.
  std::vector<Slot> partner;

 private:
  const Elements& elements_;
  std::vector<std::size_t> positions_;
};

class Pairing {
 public:
  Pairing(const Elements& left, const Elements& right, ElementComparator& comparator)
      : comparator_(comparator), left_(left, comparator), right_(right, comparator) {}

  Unpaired run() {
    pair_in_sorted_order();
    if (std::ranges::find(left_.partner, nobody) != left_.partner.end()) {
      pair_the_rest();
    }
    return {left_.unpaired_positions(), right_.unpaired_positions()};
  }

 private:
  void pair_in_sorted_order() {
    Slot left = 0;
    Slot right = 0;
    while (left < left_.size() && right < right_.size()) {
      if (comparator_.agree(left_[left], right_[right])) {
        join(left++, right++);
      } else if (comparator_.sorts_before(left_[left], right_[right])) {
        ++left;
      } else {
        ++right;
      }
    }
  }

  void pair_the_rest() {
    reached_from_.resize(right_.size());
    for (Slot right = 0; right < right_.size(); ++right) {
      std::set<Slot>& pool = right_.partner[right] == nobody ? free_ : taken_;
      pool.insert(pool.end(), right);
    }
    proven_different_ = agrees_with_nothing(*free_.begin());
    for (Slot left = 0; left < left_.size() && !should_give_up(); ++left) {
      if (left_.partner[left] == nobody && !augment(left)) {
        proven_different_ = true;
      }
    }
  }

  bool agrees_with_nothing(Slot right) {
    for (Slot left = 0; left < left_.size(); ++left) {
      if (comparator_.agree(left_[left], right_[right])) {
        return false;
      }
    }
    return true;
  }

  /// Searches for an augmenting path from `start`. The slots that a failed search reached cannot
  /// help a later search, so they are not returned to `taken_`.
  bool augment(Slot start) {
    std::vector<Slot> seekers{start};
    std::vector<Slot> reached;
    for (std::size_t next = 0; next < seekers.size() && !should_give_up(); ++next) {
      const Slot seeker = seekers[next];
      if (const std::vector<Slot> found = take_agreeing(free_, seeker, 1); !found.empty()) {
        shift_partners(seeker, found.front());
        taken_.insert(found.front());
        taken_.insert(reached.begin(), reached.end());
        return true;
      }
      for (const Slot right : take_agreeing(taken_, seeker, SIZE_MAX)) {
        reached_from_[right] = seeker;
        reached.push_back(right);
        seekers.push_back(right_.partner[right]);
      }
    }
    return false;
  }

  /// Removes from `pool` up to `most` elements that agree with `left`, the nearest first.
  std::vector<Slot> take_agreeing(std::set<Slot>& pool, Slot left, std::size_t most) {
    std::vector<Slot> found;
    const auto try_slot = [&](Slot right) {
      tries_ += proven_different_ ? 1 : 0;
      if (comparator_.agree(left_[left], right_[right])) {
        found.push_back(right);
        return true;
      }
      return !comparator_.is_out_of_reach(left_[left], right_[right]);
    };
    auto up = pool.lower_bound(right_.slot_for(left_[left], comparator_));
    auto down = std::make_reverse_iterator(up);
    while (found.size() < most && (up != pool.end() || down != pool.rend())) {
      if (up != pool.end()) {
        up = try_slot(*up) ? std::next(up) : pool.end();
      }
      if (down != pool.rend() && found.size() < most) {
        down = try_slot(*down) ? std::next(down) : pool.rend();
      }
    }
    for (const Slot right : found) {
      pool.erase(right);
    }
    return found;
  }

  /// Flips the augmenting path that ends in the pair (`left`, `right`), back to its start.
  void shift_partners(Slot left, Slot right) {
    while (left_.partner[left] != nobody) {
      const Slot released = left_.partner[left];
      join(left, right);
      left = reached_from_[released];
      right = released;
    }
    join(left, right);
  }

  void join(Slot left, Slot right) {
    left_.partner[left] = right;
    right_.partner[right] = left;
  }

  [[nodiscard]] bool should_give_up() const { return tries_ > tries_after_proof; }

  ElementComparator& comparator_;
  Side left_;
  Side right_;
  /// The right slots that have no partner, and the paired right slots that the search has not
  /// reached.
  std::set<Slot> free_;
  std::set<Slot> taken_;
  /// For each right slot, the left slot from which the current search reached it.
  std::vector<Slot> reached_from_;
  bool proven_different_ = false;
  std::uint64_t tries_ = 0;
};

}  // namespace

Unpaired pair_up(const Elements& left, const Elements& right, ElementComparator& comparator) {
  return Pairing(left, right, comparator).run();
}

}  // namespace warpdiff::detail::harness
