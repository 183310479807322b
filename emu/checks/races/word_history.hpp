#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "emu/checks/races/access_list.hpp"

namespace warpdiff::detail {

/// The accesses to one word that a later one may still race with, of any kind and number.
class WordHistory {
 public:
  /// Whether a strong access sees the strong writes that the word's value comes from.
  [[nodiscard]] bool is_observed_by(const WordAccess& access) const;
  /// `observes` is whether is_observed_by holds in every word of the access.
  void record(const WordAccess& access, bool observes, MemoryOrder order,
              std::vector<Conflict>& conflicts);
  /// Takes over an access that is no strong write. Give the oldest first.
  void adopt(const WordUse& use, PastAccess access);
  /// Notes what the word holds after the write that was recorded last.
  void set_value(std::uint32_t value);
  /// Roughly, and without observers.
  [[nodiscard]] std::size_t bytes_held() const;

 private:
  /// A strong write that the word's present value comes from, directly or through updates.
  struct Source {
    WordUse use;
    PastAccess access;
  };

  void find_conflicts(const WordAccess& access, std::vector<Conflict>& conflicts);
  void remember(const WordAccess& access, bool observes);
  void note_contribution(const WordAccess& access, MemoryOrder order);
  void retire_sources(const WordAccess& overwriter);
  void prune_sources(const WordAccess& newest);

  /// Oldest first. Only these can gain observers; once overwritten, they move to the lists.
  std::vector<Source> sources_;
  std::vector<AccessList> lists_;
  /// The unfenced atomic updates since the word was last stored to or polled. They accumulate
  /// data, so a plain read must follow each of them, even if its own update chanced to come last.
  std::vector<AccessList> contributions_;
  /// The list that holds the last write, unless that is strong.
  std::optional<std::uint32_t> last_written_;
};

}  // namespace warpdiff::detail
