#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "emu/checks/races/word_history.hpp"

namespace warpdiff::detail {

/// The histories of a page's words, for as long as each has few accesses and no strong write.
/// That is true of most words, and takes a tenth of the memory of a WordHistory.
class CompactHistories {
 public:
  static constexpr std::size_t word_count = 1024;

  /// As WordHistory::record, for a word by its place in the page. If the history would no longer be
  /// brief, it does nothing and gives false.
  bool record(std::size_t word, const WordAccess& access, std::vector<Conflict>& conflicts);
  void set_value(std::size_t word, std::uint32_t value);
  /// Gives up a word, whose history goes on in full.
  WordHistory take(std::size_t word);
  [[nodiscard]] std::size_t bytes_held() const { return entries_.capacity() * sizeof(Entry); }

 private:
  /// One more than an index into `entries_`, or 0 for none.
  using Link = std::uint16_t;

  static constexpr int thread_bits = 10;
  static constexpr int use_bits = 6;
  static constexpr std::size_t longest_history = 16;
  static_assert(word_count * longest_history <= UINT16_MAX);

  struct Entry {
    Link older;
    std::uint16_t thread : thread_bits;
    /// An index into `uses_`.
    std::uint16_t use : use_bits;
    std::uint32_t block;
    Time time;
    std::uint32_t value;

    [[nodiscard]] PastAccess access() const { return {{{block, thread}, time}, value}; }
  };

  Entry& entry(Link link) { return entries_[link - 1]; }
  [[nodiscard]] std::size_t length_of(std::size_t word);
  void check_and_prune(std::size_t word, const WordAccess& access,
                       std::vector<Conflict>& conflicts);
  void push(std::size_t word, Epoch epoch, std::size_t use);
  /// Frees the entry that a link leads to, and leads it to the next older one.
  void unlink(Link& link);

  std::array<Link, word_count> newest_{};
  std::vector<Entry> entries_;
  Link free_ = 0;
  std::vector<WordUse> uses_;
};

}  // namespace warpdiff::detail
