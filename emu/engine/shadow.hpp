#pragma once

// What an access does to the shadow state of an area: its `defined` bytes and its cells.

#include <atomic>
#include <cstring>
#include <string_view>

#include "emu/engine/memory_object.hpp"
#include "emu/engine/screen_cell.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail {

inline constexpr std::string_view all_defined = "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1";

[[gnu::always_inline]] inline bool is_defined(const MemoryObject& object, std::size_t offset,
                                              std::size_t size) {
  if (object.defined == nullptr) {
    return true;
  }
  // A size that the compiler knows takes no library call.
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

/// Adds a use to a cell, and tells whether it may race. Doing that twice changes nothing more.
[[gnu::always_inline]] inline bool update_cell(std::uint64_t& storage, bool is_contended,
                                               std::uint64_t owner, race_filter::Uses use) {
  const std::atomic_ref cell(storage);
  std::uint64_t seen = cell.load(std::memory_order_relaxed);
  for (;;) {
    const race_filter::Step next = race_filter::step(seen, owner, use);
    if (next.cell == seen) {
      return next.is_candidate;
    }
    if (!is_contended) {
      cell.store(next.cell, std::memory_order_relaxed);
      return next.is_candidate;
    }
    // Of two workers that touch a cell at once, the second sees the first's access.
    if (cell.compare_exchange_weak(seen, next.cell, std::memory_order_relaxed)) {
      return next.is_candidate;
    }
  }
}

}  // namespace warpdiff::detail
