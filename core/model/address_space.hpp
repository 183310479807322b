#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

// A buffer has the same address in the emulator and on the GPU. Each buffer lies in its own slot: a
// range of addresses far wider than the buffer, so an out-of-bounds address still identifies the
// buffer. The first slots are wide enough for any 32-bit index of 16-byte elements. The narrow
// slots follow them, and then a million small ones for programs with very many allocations.

namespace warpdiff::detail::inline core {

using Address = std::uint64_t;

template <class T = std::uint8_t>
T* pointer_at(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline Address address_of(const volatile void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

struct AddressRange {
  Address begin = 0;
  std::uint64_t size = 0;

  [[nodiscard]] Address end() const { return begin + size; }
  [[nodiscard]] bool contains(Address address) const { return address - begin < size; }
  auto operator<=>(const AddressRange&) const = default;
};

/// Both the emulator and the GPU fill unwritten memory and buffers' guard space with this byte.
inline constexpr std::uint8_t poison_byte = 0xcd;

/// The byte that says whether a local at an address may be used lies at address / 8 plus this. That
/// is below the device's addresses, and above the shadow memory of a real AddressSanitizer.
inline constexpr Address stack_shadow_offset = (Address{1} << 44) - (Address{1} << 40);

namespace address_space {

inline constexpr Address base = Address{1} << 45;

inline constexpr int wide_shift = 38;
inline constexpr int narrow_shift = 29;
inline constexpr int small_shift = 22;
inline constexpr std::size_t wide_slots = 96;
inline constexpr std::size_t first_small_slot = wide_slots + (std::size_t{1} << 14);
inline constexpr std::size_t slot_count = first_small_slot + (std::size_t{1} << 20);

inline constexpr std::uint64_t wide_bytes = std::uint64_t{wide_slots} << wide_shift;
inline constexpr std::uint64_t small_offset =
    wide_bytes + ((first_small_slot - wide_slots) << narrow_shift);
inline constexpr std::uint64_t size =
    small_offset + ((slot_count - first_small_slot) << small_shift);

constexpr bool contains(Address address) {
  return address - base < size;
}

/// The address must satisfy contains().
constexpr std::size_t slot_of(Address address) {
  const std::uint64_t offset = address - base;
  if (offset < wide_bytes) [[likely]] {
    return offset >> wide_shift;
  }
  return offset < small_offset ? wide_slots + ((offset - wide_bytes) >> narrow_shift)
                               : first_small_slot + ((offset - small_offset) >> small_shift);
}

constexpr std::uint64_t slot_width(std::size_t slot) {
  const int shift = slot < first_small_slot ? narrow_shift : small_shift;
  return std::uint64_t{1} << (slot < wide_slots ? wide_shift : shift);
}

/// A buffer starts 1 MiB into a 2 MiB GPU page, so that a small one fits in one page with the guard
/// space on both its sides. Unless the slot is small, that page is a quarter of the way into it.
constexpr Address buffer_address(std::size_t slot) {
  constexpr std::uint64_t into_page = std::uint64_t{1} << 20;
  if (slot >= first_small_slot) {
    return base + small_offset + (slot - first_small_slot) * slot_width(slot) + into_page;
  }
  const Address start = slot < wide_slots
                            ? base + slot * slot_width(slot)
                            : base + wide_bytes + (slot - wide_slots) * slot_width(slot);
  return start + slot_width(slot) / 4 + into_page;
}

/// The size of the largest buffer that fits a slot.
constexpr std::uint64_t capacity(std::size_t slot) {
  return slot_width(slot) / (slot < first_small_slot ? 2 : 4);
}

}  // namespace address_space

}  // namespace warpdiff::detail::inline core
