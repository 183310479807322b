#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/model/contents.hpp"
#include "emu/engine/mapping.hpp"
#include "harness/context/memory/page_guard.hpp"

namespace warpdiff::detail::harness {

/// Ordinary memory in which host code reads and writes a managed, pinned or registered buffer
/// between launches.
class HostView {
 public:
  /// Maps new memory at the buffer's device address. The memory starts unwritten.
  static HostView mapped_at(AddressRange buffer);
  /// Uses memory that the program owns. `has_own_pages` says that nothing else is in its last page.
  HostView(AddressRange memory, bool has_own_pages)
      : range_(memory),
        guard_({memory.begin, memory.size + (has_own_pages ? emu::page_bytes - 1 : 0)}) {}

  /// The methods below open the pages that they use.
  [[nodiscard]] PageGuard& guard() const { return guard_; }
  [[nodiscard]] AddressRange range() const { return range_; }

  /// `defined` holds one flag for each of `bytes`: 1 if the byte has a value, else 0.
  void read(std::size_t offset, std::span<std::uint8_t> bytes,
            std::span<std::uint8_t> defined) const;
  void write(std::size_t offset, ByteView bytes, ByteView defined) const;

  /// Copies the whole view out before a launch.
  void save(Contents& bytes, Contents& defined);
  /// Copies the whole view back. The view is mapped anew, since the emulator unmaps its addresses.
  void restore(const Contents& bytes, const Contents& defined);

  /// Whether save() has been called and restore() has not.
  [[nodiscard]] bool is_saved() const { return is_saved_; }

  /// The first address past the buffer's end that host code has written since the last call. Only
  /// the rest of the last page is searched, since a store beyond that page faults.
  std::optional<Address> take_overrun();

 private:
  /// The rest of the last page, filled with poison_byte. Empty for memory that the program owns.
  [[nodiscard]] std::span<std::uint8_t> slack() const;
  void map();

  AddressRange range_;
  mutable PageGuard guard_;
  emu::Mapping mapping_;
  /// Whether a word that holds a marker value counts as unwritten. No hook sees the host's stores.
  bool marks_unwritten_ = false;
  bool is_saved_ = false;
  /// An overrun that save() found, kept here because a launch replaces the page that showed it.
  std::optional<Address> overrun_;
};

}  // namespace warpdiff::detail::harness
