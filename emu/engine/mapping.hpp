#pragma once

#include <cstddef>
#include <cstdint>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::emu {

inline constexpr std::size_t page_bytes = 4096;

/// Zeroed memory whose pages cost nothing until they are touched. Throws Error if mmap fails.
class Mapping {
 public:
  enum class Sharing { none, with_children };

  Mapping() = default;
  explicit Mapping(std::size_t size);
  /// Maps a part of the device address space. The addresses stay reserved after it is destroyed.
  Mapping(Address address, std::size_t size, Sharing sharing);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  /// Maps at addresses outside the device's, which must be free.
  static Mapping at_free_addresses(AddressRange range);
  /// Maps memory that the caller will fill completely. It is not zeroed, since large mappings reuse
  /// the pages of earlier runs, which is faster than faulting in new pages.
  static Mapping dense(std::size_t size);
  static Mapping dense(Address address, std::size_t size);

  /// Moves the pages of a mapping in the device address space elsewhere, which leaves this one
  /// empty. Gives an empty mapping, and changes nothing, if Linux refuses.
  Mapping move_aside();
  /// The reverse.
  Mapping move_back(Address address);

  [[nodiscard]] std::uint8_t* data() const { return pointer_at(range_.begin); }
  [[nodiscard]] AddressRange range() const { return range_; }
  [[nodiscard]] bool has_huge_pages() const { return pages_.size != 0; }

 private:
  AddressRange range_;
  /// For a large dense mapping: the huge pages that hold `range_`, which are kept for reuse.
  AddressRange pages_;
};

/// Reserves addresses for the life of the process. Touching them faults until make_accessible.
AddressRange reserve_addresses(std::size_t size);
void make_accessible(AddressRange range);
/// Whether the process has anything mapped at an address.
bool is_mapped(Address address);

}  // namespace warpdiff::detail::emu
