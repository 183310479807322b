#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/model/contents.hpp"
#include "emu/engine/mapping.hpp"

namespace warpdiff::detail {

/// Plain memory in which host code reads and writes a buffer between launches.
class HostView {
 public:
  /// A mapping at a buffer's own address, which starts unwritten.
  static HostView mapped_at(AddressRange buffer);
  /// Memory that the program owns.
  explicit HostView(AddressRange memory) : range_(memory) {}

  [[nodiscard]] AddressRange range() const { return range_; }

  /// `defined` is as Region::defined, and as long as `bytes`.
  void read(std::size_t offset, std::span<std::uint8_t> bytes,
            std::span<std::uint8_t> defined) const;
  void write(std::size_t offset, ByteView bytes, ByteView defined) const;

  /// Copies all of it out for a launch.
  void save(Contents& bytes, Contents& defined);
  /// Copies all of it back. The emulator may have taken the buffer's addresses in between.
  void restore(const Contents& bytes, const Contents& defined);

  /// Where host code has written past the end since the last call, if it has. Only the rest of the
  /// last page is looked at, since a store beyond that faults.
  std::optional<Address> take_overrun();

 private:
  /// The rest of the last page, which holds poison. Empty in the program's own memory.
  [[nodiscard]] std::span<std::uint8_t> slack() const;
  void map();

  AddressRange range_;
  Mapping mapping_;
  /// No hook sees the host's stores, so a word is unwritten while it holds a certain pattern.
  bool marks_unwritten_ = false;
  /// One that was made before a launch, which takes the page.
  std::optional<Address> overrun_;
};

}  // namespace warpdiff::detail
