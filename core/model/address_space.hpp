#pragma once

#include <cstddef>
#include <cstdint>

// Buffers lie at the same addresses in the emulator and on the GPU, each in a slot of its own.
// A slot is so much wider than its buffer that a stray address still tells which buffer it left.
// The first slots take any 32-bit index of 16-byte elements; the rest are narrower, and many.

namespace warpdiff::detail {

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

  [[nodiscard]] bool contains(Address address) const { return address - begin < size; }
};

/// What unwritten device memory, and the guard space around a buffer, hold on both sides.
inline constexpr std::uint8_t poison_byte = 0xcd;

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

/// The address must lie in the space.
constexpr std::size_t slot_of(Address address) {
  const std::uint64_t offset = address - base;
  return offset < wide_bytes ? offset >> wide_shift
                             : wide_slots + ((offset - wide_bytes) >> narrow_shift);
}

constexpr std::uint64_t slot_width(std::size_t slot) {
  return std::uint64_t{1} << (slot < wide_slots ? wide_shift : narrow_shift);
}

/// Where a slot's buffer starts: a quarter of the way in, and 1 MiB into a 2 MiB GPU granule,
/// so that a small buffer and the guard space on both its sides take one granule.
constexpr Address buffer_address(std::size_t slot) {
  const Address start = slot < wide_slots
                            ? base + slot * slot_width(slot)
                            : base + wide_bytes + (slot - wide_slots) * slot_width(slot);
  return start + slot_width(slot) / 4 + (std::uint64_t{1} << 20);
}

/// The largest buffer that a slot takes.
constexpr std::uint64_t capacity(std::size_t slot) {
  return slot_width(slot) / 2;
}

}  // namespace address_space

}  // namespace warpdiff::detail
