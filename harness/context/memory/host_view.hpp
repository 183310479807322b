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

  /// Gives the view's contents before a launch, and then does set_aside().
  void save(Contents& bytes, Contents& defined);
  /// Gives the view these contents after a launch.
  void restore(const Contents& bytes, const Contents& defined);
  /// Frees the view's addresses for the emulator, and keeps its pages. Returns whether it could.
  bool set_aside();
  /// Returns whether set_aside() had kept the pages, and they are back.
  bool put_back();

  /// Whether save() has been called and restore() has not.
  [[nodiscard]] bool is_saved() const { return is_saved_; }

  /// The first address past the buffer's end that host code has written since the last call. Only
  /// the rest of the last page is searched, since a store beyond that page faults.
  std::optional<Address> take_overrun();

 private:
  /// The rest of the last page, filled with poison_byte. Empty for memory that the program owns.
  [[nodiscard]] std::span<std::uint8_t> slack() const;
  void map();
  /// Whether the host has left a chunk as it was known. It may wrongly give false.
  [[nodiscard]] bool is_unchanged(std::size_t chunk) const;

  AddressRange range_;
  mutable PageGuard guard_;
  emu::Mapping mapping_;
  emu::Mapping aside_;
  /// The contents at the latest save() or restore(). Empty before the first.
  Contents known_bytes_;
  Contents known_defined_;
  /// Whether a word that holds a marker value counts as unwritten. No hook sees the host's stores.
  bool marks_unwritten_ = false;
  bool is_saved_ = false;
  /// An overrun that save() found, kept here because a launch replaces the page that showed it.
  std::optional<Address> overrun_;
};

}  // namespace warpdiff::detail::harness
