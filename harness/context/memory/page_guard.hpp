#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::harness {

/// Protects pages of host memory, so that the host's accesses to them fault.
class PageGuard {
 public:
  enum Level : std::uint8_t { none, writes, all };

  /// Only the pages that lie wholly within `memory` are ever protected.
  explicit PageGuard(AddressRange memory);

  [[nodiscard]] bool covers(Address address) const { return pages_.contains(address); }

  // These two take effect with apply().
  void forbid(AddressRange bytes, Level level);
  void allow_all();
  /// Returns whether any page may be protected.
  bool apply();
  /// Makes bytes accessible at once, until the next apply().
  void open(AddressRange bytes);

 private:
  /// The indices of the first page of some bytes, and of the page after their last.
  [[nodiscard]] std::pair<std::size_t, std::size_t> pages_of(AddressRange bytes) const;
  void set(std::size_t first, std::size_t end, Level level);
  void note_change(std::size_t first, std::size_t end);

  AddressRange pages_;
  /// For each page. Both are empty until the first is forbidden.
  std::vector<Level> wanted_;
  std::vector<Level> actual_;
  /// Outside this range of pages, the two are equal.
  std::size_t first_changed_ = SIZE_MAX;
  std::size_t changed_end_ = 0;
  bool forbids_any_ = false;
};

}  // namespace warpdiff::detail::harness
