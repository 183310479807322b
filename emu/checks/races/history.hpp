#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "emu/checks/races/word_history.hpp"
#include "emu/engine/memory_object.hpp"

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

/// The part of some memory that one run follows: from an address upward, as far as there is room.
struct HistoryWindow {
  Address begin = 0;
  std::size_t most_bytes_held = SIZE_MAX;
};

/// For each word in a window of some memory, the accesses that a later one may still race with.
///
/// No word's history has gaps. An access is forgotten only for others that stand in for it:
/// whatever races with it also races with one of them, and no less severely.
class History {
 public:
  static constexpr std::size_t usual_long_list = 64;

  /// Lists of `long_list` accesses or more are never brief, are given shortcuts, and are thinned
  /// out when they fill. That changes only the speed.
  explicit History(HistoryWindow window = {}, std::size_t long_list = usual_long_list)
      : window_(window), long_list_(long_list) {}
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  /// Appends a conflict for each word and each earlier instruction that the access races with.
  void record(const Ordering& ordering, const TracedAccess& access,
              std::vector<Conflict>& conflicts);
  /// Notes what the word at an address holds after the write that was recorded last. Reads may
  /// have been recorded since.
  void set_value(Address address, std::uint32_t value);
  /// For shared memory at a barrier, after which all is ordered.
  void clear();

  [[nodiscard]] std::size_t bytes_held() const { return bytes_held_; }
  /// If it ran out of room, the address from which on it no longer follows anything.
  [[nodiscard]] std::optional<Address> window_end() const { return window_end_; }

 private:
  static constexpr std::size_t page_bytes = CompactHistories::word_count * word_size;

  struct Page {
    CompactHistories compact;
    /// By their places in the page.
    std::unordered_map<std::size_t, WordHistory> full;
    std::size_t bytes_held = 0;

    WordHistory* find_full(std::size_t word);
  };

  static std::size_t place_in_page(Address word) { return word % page_bytes / word_size; }

  /// Null outside the window.
  Page* page_at(Address address);
  [[nodiscard]] bool is_observed_by(const WordAccess& access);
  void record_word(const WordAccess& access, bool observes, MemoryOrder order,
                   std::vector<Conflict>& conflicts);
  void drop_highest_page();

  HistoryWindow window_;
  std::size_t long_list_;
  std::optional<Address> window_end_;
  std::map<Address, Page> pages_;
  std::map<Address, Page>::iterator latest_page_ = pages_.end();
  std::size_t bytes_held_ = 0;
};

}  // namespace warpdiff::detail
