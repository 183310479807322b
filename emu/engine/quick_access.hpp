#pragma once

// The short way through for a plain load or store that is plainly sound, as nearly all are.

#include <bit>

#include "emu/engine/access.hpp"
#include "emu/engine/byte_screen.hpp"
#include "emu/engine/shadow.hpp"

namespace warpdiff::detail {

/// Whether an access is within an area, and aligned to its size.
template <std::size_t Size>
[[gnu::always_inline]] inline bool holds(const Area& area, std::size_t offset) {
  // The bits of a misaligned offset end up at the top.
  return std::rotr(offset, std::countr_zero(Size)) < area.size / Size;
}

[[gnu::always_inline]] inline bool passes_warp_screen(const Area& area, std::size_t offset,
                                                      std::size_t size, screen::Uses use) {
  const WarpScreen& screen = running_block->warp_screen();
  const std::size_t last = (offset + size - 1) >> area.granule_shift;
  for (std::size_t granule = offset >> area.granule_shift; granule <= last; ++granule) {
    if (screen.update(area.warp_cells[granule], running_thread->rank, use)) [[unlikely]] {
      return false;
    }
  }
  return true;
}

[[gnu::noinline]] inline bool passes_byte_screen(const Area& area, std::size_t offset,
                                                 std::size_t size, screen::Uses use) {
  const ByteScreen::Owner owner{running_block->id(), running_block->phase(), running_thread->rank};
  for (std::size_t byte = offset; byte < offset + size; ++byte) {
    if (area.byte_screen->update(byte, owner, use)) [[unlikely]] {
      return false;
    }
  }
  return true;
}

/// Puts an access in the race screen, unless it may race.
template <std::size_t Size, bool IsShared>
[[gnu::always_inline]] inline bool passes_screen(const Area& area, std::size_t offset,
                                                 std::uint64_t owner, screen::Uses use) {
  if (area.screening != Screening::all) [[unlikely]] {
    if (IsShared && area.screening == Screening::by_warps) {
      return passes_warp_screen(area, offset, Size, use);
    }
    if (!IsShared && area.screening == Screening::by_bytes) {
      return passes_byte_screen(area, offset, Size, use);
    }
    return use == screen::plain_read || area.screening == Screening::none;
  }
  if (area.granule_shift == word_shift) [[likely]] {
    std::uint64_t* cells = area.cells + (offset >> word_shift);
    for (std::size_t word = 0; word * word_size < Size; ++word) {
      if (update_cell(cells[word], !IsShared, owner, use)) [[unlikely]] {
        return false;
      }
    }
    return true;
  }
  return Size <= std::size_t{1} << area.granule_shift &&
         !update_cell(area.cells[offset >> area.granule_shift], !IsShared, owner, use);
}

/// As passes_screen, for one of an area's `checked_words`, which have only the usual cells. It may
/// give up early.
template <screen::Uses Use, bool IsShared>
[[gnu::always_inline]] inline bool word_passes_screen(const Area& area, std::size_t word) {
  const Block& block = *running_block;
  if constexpr (IsShared) {
    std::uint64_t& cell = area.cells[word];
    if (Use == screen::plain_read && screen::is_only_read(cell, block.common_owner())) [[likely]] {
      return true;
    }
    const screen::Step next = screen::step_within_block(cell, block.owner(*running_thread), Use);
    cell = next.cell;
    return !next.suspect;
  }
  if (area.screening != Screening::all) {
    return Use == screen::plain_read || area.screening == Screening::none;
  }
  const std::atomic_ref cell(area.cells[word]);
  std::uint64_t seen = cell.load(std::memory_order_relaxed);
  const screen::Step next = screen::step(seen, block.owner(*running_thread), Use);
  return !next.suspect && (next.cell == seen ||
                           cell.compare_exchange_weak(seen, next.cell, std::memory_order_relaxed));
}

/// The way for a word takes the fewest instructions, but only an area's `checked_words`.
enum class Way { word, any_size };

/// Does all that check_access would, or gives false, and then check_access must be called.
template <std::size_t Size, Operation Kind, bool IsShared, Way Taken>
[[gnu::always_inline]] inline bool passes_quickly(const Area& area, CodeAddress site,
                                                  Address address) {
  constexpr bool writes = Kind == Operation::write;
  constexpr screen::Uses use = writes ? screen::plain_write : screen::plain_read;
  Worker& worker = running_block->worker();
  const std::size_t offset = address - area.begin;
  const std::size_t word = std::rotr(offset, word_shift);
  const bool is_inside = Taken == Way::word ? word < area.checked_words : holds<Size>(area, offset);
  if (!is_inside || worker.accesses >= worker.quick_until) [[unlikely]] {
    return false;
  }
  if (!IsShared && area.loader != nullptr && !area.loader->has(offset)) [[unlikely]] {
    return false;
  }
  if (Taken == Way::word && IsShared && area.defined == nullptr) {
    __builtin_unreachable();
  }
  if (!writes && !is_defined(area, offset, Size)) [[unlikely]] {
    return false;
  }
  const bool cannot_race =
      Taken == Way::word
          ? word_passes_screen<use, IsShared>(area, word)
          : passes_screen<Size, IsShared>(area, offset, running_block->owner(*running_thread), use);
  if (!cannot_race) [[unlikely]] {
    return false;
  }
  ++worker.accesses;
  if (writes) {
    ++worker.effects;
    note_write(*running_thread, site, area, offset, Size);
  }
  return true;
}

}  // namespace warpdiff::detail
