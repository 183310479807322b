#pragma once

#include <cstddef>
#include <cstdint>

#include "core/model/address_space.hpp"

namespace warpdiff::detail {

inline constexpr std::size_t page_bytes = 4096;

/// Zeroed memory whose pages cost nothing until they are touched. Throws Error if there is none.
class Mapping {
 public:
  enum class Sharing { none, with_children };

  Mapping() = default;
  explicit Mapping(std::size_t size);
  /// Backs a part of the device address space, and leaves it reserved afterwards.
  Mapping(Address address, std::size_t size, Sharing sharing);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  /// For memory that will all be written before it is read. It is not zeroed, since large pieces
  /// are kept for the next run: a new page costs more than to fill it.
  static Mapping dense(std::size_t size);
  static Mapping dense(Address address, std::size_t size);

  [[nodiscard]] std::uint8_t* data() const { return pointer_at(range_.begin); }
  [[nodiscard]] AddressRange range() const { return range_; }
  [[nodiscard]] bool has_huge_pages() const { return pages_.size != 0; }

 private:
  AddressRange range_;
  /// The whole huge pages that hold `range_`, if they are to be kept.
  AddressRange pages_;
};

/// Address space that nothing else will be given, and that faults when touched. Never released.
AddressRange reserve_addresses(std::size_t size);
void make_accessible(AddressRange range);
/// Whether the process has anything mapped at an address.
bool is_mapped(Address address);

}  // namespace warpdiff::detail
