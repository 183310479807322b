#pragma once

#include <bit>
#include <cstdint>
#include <unordered_map>

namespace warpdiff::detail::inline core {

/// The elements from `first` to `last`, both included.
struct ElementRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;

  bool operator==(const ElementRange&) const = default;
};

/// A set of numbers that mostly come in runs.
class IndexSet {
 public:
  void insert(std::uint64_t index) { words_[index / 64] |= std::uint64_t{1} << (index % 64); }

  [[nodiscard]] bool contains(std::uint64_t index) const {
    const auto word = words_.find(index / 64);
    return word != words_.end() && (word->second >> (index % 64) & 1) != 0;
  }

  void merge(const IndexSet& other) {
    for (const auto& [position, word] : other.words_) {
      words_[position] |= word;
    }
  }

  [[nodiscard]] std::uint64_t size() const {
    std::uint64_t total = 0;
    for (const auto& [position, word] : words_) {
      total += static_cast<std::uint64_t>(std::popcount(word));
    }
    return total;
  }

  /// Calls `visit` with each number, in no particular order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [position, word] : words_) {
      for (std::uint64_t rest = word; rest != 0; rest &= rest - 1) {
        visit(position * 64 + static_cast<std::uint64_t>(std::countr_zero(rest)));
      }
    }
  }

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> words_;
};

}  // namespace warpdiff::detail::inline core
