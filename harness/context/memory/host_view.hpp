#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/model/contents.hpp"
#include "emu/engine/mapping.hpp"

namespace warpdiff::detail::harness {

/// Ordinary memory in which host code reads and writes a managed, pinned or registered buffer
/// between launches.
class HostView {
 public:
  /// Maps new memory at the buffer's device address. The memory starts unwritten.
  static HostView mapped_at(AddressRange buffer);
  /// Uses memory that the program owns.
  explicit HostView(AddressRange memory) : range_(memory) {}

  [[nodiscard]] AddressRange range() const { return range_; }

  /// `defined` holds one flag for each of `bytes`: 1 if the byte has a value, else 0.
  void read(std::size_t offset, std::span<std::uint8_t> bytes,
            std::span<std::uint8_t> defined) const;
  void write(std::size_t offset, ByteView bytes, ByteView defined) const;

  /// Copies the whole view out before a launch.
  void save(Contents& bytes, Contents& defined);
  /// Copies the whole view back. The view is mapped anew, since the emulator unmaps its addresses.
  void restore(const Contents& bytes, const Contents& defined);

  /// The first address past the buffer's end that host code has written since the last call. Only
  /// the rest of the last page is searched, since a store beyond that page faults.
  std::optional<Address> take_overrun();

 private:
  /// The rest of the last page, filled with poison_byte. Empty for memory that the program owns.
  [[nodiscard]] std::span<std::uint8_t> slack() const;
  void map();

  AddressRange range_;
  emu::Mapping mapping_;
  /// Whether a word that holds a marker value counts as unwritten. No hook sees the host's stores.
  bool marks_unwritten_ = false;
  /// An overrun that save() found, kept here because a launch replaces the page that showed it.
  std::optional<Address> overrun_;
};

}  // namespace warpdiff::detail::harness
