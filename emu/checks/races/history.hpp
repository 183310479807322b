#pragma once

// Nothing is evicted: an access is forgotten only when later ones would reveal the same races. If
// the history outgrows its room, the run keeps only the lower addresses, and a further run takes
// the next ones with twice the room.

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "emu/checks/races/word_history.hpp"
#include "emu/engine/memory_object.hpp"

namespace warpdiff::detail::emu {

/// Stores the histories of those words in a page that have few accesses and no strong write. Most
/// words qualify, and this form takes a tenth of the memory of a WordHistory.
class CompactHistories {
 public:
  static constexpr std::size_t word_count = 1024;

  /// Records an access to the page's word number `word`, as WordHistory::record does. Returns false
  /// and does nothing if the word's history would no longer fit the compact form.
  bool record(std::size_t word, const WordAccess& access, std::vector<Conflict>& conflicts);
  void set_value(std::size_t word, std::uint32_t value);
  /// Removes a word's history, and returns it in the general form.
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
  /// Frees the entry that `link` points to, and points `link` at the next older entry.
  void unlink(Link& link);

  std::array<Link, word_count> newest_{};
  std::vector<Entry> entries_;
  Link free_ = 0;
  std::vector<WordUse> uses_;
};

/// The memory that one run of the detector covers: from `begin` upward, until the history is full.
struct HistoryWindow {
  Address begin = 0;
  std::size_t most_bytes_held = SIZE_MAX;
};

/// The detector's shadow memory: for each word, the accesses that a later access may race with.
///
/// An access is forgotten only when later accesses subsume it, which means that whatever races with
/// the forgotten access also races with one of them, and at least as severely.
class History {
 public:
  static constexpr std::size_t usual_long_list = 64;

  /// A list of `long_list` accesses or more is never stored compactly, gets shortcuts, and is
  /// pruned when it is full. The value affects only speed, and tests lower it.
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
  /// Forgets all accesses. The detector calls this for shared memory at each barrier.
  void clear();

  [[nodiscard]] std::size_t bytes_held() const { return bytes_held_; }
  /// If the history ran out of room, the lowest address that it no longer covers.
  [[nodiscard]] std::optional<Address> window_end() const { return window_end_; }

 private:
  static constexpr std::size_t page_bytes = CompactHistories::word_count * word_size;

  struct Page {
    CompactHistories compact;
    /// The histories that are not compact, by the word's index in the page.
    std::unordered_map<std::size_t, WordHistory> full;
    std::size_t bytes_held = 0;

    WordHistory* find_full(std::size_t word) {
      const auto found = full.find(word);
      return found != full.end() ? &found->second : nullptr;
    }
  };

  static std::size_t place_in_page(Address word) { return word % page_bytes / word_size; }

  /// Gives null for an address outside the window.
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

}  // namespace warpdiff::detail::emu
