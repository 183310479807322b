#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

// A buffer has the same address in the emulator and on the GPU. Each buffer lies in its own slot: a
// range of addresses far wider than the buffer, so an out-of-bounds address still identifies the
// buffer. The first slots are wide enough for any 32-bit index of 16-byte elements. The many other
// slots are narrower.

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
inline constexpr std::uint64_t size = std::uint64_t{1} << 45;

inline constexpr int wide_shift = 38;
inline constexpr std::size_t wide_slots = 96;
inline constexpr int narrow_shift = 29;
inline constexpr std::uint64_t wide_bytes = std::uint64_t{wide_slots} << wide_shift;
inline constexpr std::size_t slot_count = wide_slots + ((size - wide_bytes) >> narrow_shift);

constexpr bool contains(Address address) {
  return address - base < size;
}

/// The address must satisfy contains().
constexpr std::size_t slot_of(Address address) {
  const std::uint64_t offset = address - base;
  return offset < wide_bytes ? offset >> wide_shift
                             : wide_slots + ((offset - wide_bytes) >> narrow_shift);
}

constexpr std::uint64_t slot_width(std::size_t slot) {
  return std::uint64_t{1} << (slot < wide_slots ? wide_shift : narrow_shift);
}

/// A slot's buffer starts a quarter of the way into the slot, and 1 MiB into a 2 MiB GPU page. A
/// small buffer and the guard space on both its sides then fit in one page.
constexpr Address buffer_address(std::size_t slot) {
  const Address start = slot < wide_slots
                            ? base + slot * slot_width(slot)
                            : base + wide_bytes + (slot - wide_slots) * slot_width(slot);
  return start + slot_width(slot) / 4 + (std::uint64_t{1} << 20);
}

/// The size of the largest buffer that fits a slot.
constexpr std::uint64_t capacity(std::size_t slot) {
  return slot_width(slot) / 2;
}

}  // namespace address_space

}  // namespace warpdiff::detail::inline core
