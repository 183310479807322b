#pragma once

// What an executor calls for each access: find the object, judge the access, and update the
// object's shadow memory, which is its `defined` bytes and its race filter cells.

#include <cstring>
#include <optional>
#include <string_view>

#include "emu/engine/block.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail::emu {

/// The buffer or __shared__ variable whose slot an address lies in, or null.
[[gnu::always_inline]] inline const MemoryObject* object_near(const Block& block, Address address) {
  return address_space::contains(address) ? block.buffer_near(address)
                                          : block.shared().variable_near(address);
}

/// Whether an access lies wholly within an object, and is aligned.
[[gnu::always_inline]] inline bool is_valid(const Attempt& attempt, const MemoryObject& object,
                                            std::size_t alignment) {
  const std::uint64_t offset = attempt.address - object.begin;
  return offset < object.size && attempt.size <= object.size - offset &&
         attempt.address % alignment == 0;
}

/// What is wrong with an access for which is_valid is false.
Fault fault_in(const MemoryObject& object, const Attempt& attempt, std::size_t alignment);

/// What is wrong with an access that misses every object. Gives nothing unless the address lies in
/// the device address space or near shared memory, since only the executor knows other memory.
std::optional<Fault> stray_access_fault(const Block& block, const Attempt& attempt);

/// Updates the shadow memory for a valid access, and notifies the observers.
void record_access(Thread& thread, const MemoryAccess& access);
/// The same, for an executor that follows unwritten bytes itself. It does not report reading them.
void record_use(Thread& thread, const MemoryAccess& access);
/// The part of record_access that updates the race filter. A suspect access is a race candidate,
/// whatever the filter says.
void filter_access(const MemoryAccess& access, bool is_suspect = false);

inline constexpr std::string_view all_defined = "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1";

[[gnu::always_inline]] inline bool is_defined(const MemoryObject& object, std::size_t offset,
                                              std::size_t size) {
  if (object.defined == nullptr) {
    return true;
  }
  // With a size that is known at compile time, memcmp needs no library call.
  if (size == word_size || (__builtin_constant_p(size) != 0 && size <= all_defined.size())) {
    return std::memcmp(object.defined + offset, all_defined.data(), size) == 0;
  }
  return std::memchr(object.defined + offset, 0, size) == nullptr;
}

[[gnu::always_inline]] inline void note_write(Thread& thread, CodeAddress site,
                                              const MemoryObject& object, std::size_t offset,
                                              std::size_t size) {
  thread.last_write = site;
  thread.last_write_call_path = thread.call_path;
  if (object.defined != nullptr) {
    std::memset(object.defined + offset, 1, size);
  }
}

}  // namespace warpdiff::detail::emu
