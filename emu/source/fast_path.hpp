#pragma once

// The short way through for a plain load or store that is plainly sound, as nearly all are.

#include <atomic>
#include <bit>

#include "emu/engine/memory_access.hpp"
#include "emu/engine/race_filter.hpp"
#include "emu/source/access.hpp"

namespace warpdiff::detail {

/// Whether an access is within an area, and aligned to its size.
template <std::size_t Size>
[[gnu::always_inline]] inline bool holds(const MemoryObject& object, std::size_t offset) {
  // The bits of a misaligned offset end up at the top.
  return std::rotr(offset, std::countr_zero(Size)) < object.size / Size;
}

[[gnu::always_inline]] inline bool passes_warp_filter(const MemoryObject& object,
                                                      std::size_t offset, std::size_t size,
                                                      race_filter::Uses use) {
  const WarpFilter& filter = running_block->warp_filter();
  const std::size_t last = (offset + size - 1) >> object.granule_shift;
  for (std::size_t granule = offset >> object.granule_shift; granule <= last; ++granule) {
    if (filter.update(object.warp_cells[granule], running_thread->rank, use)) [[unlikely]] {
      return false;
    }
  }
  return true;
}

[[gnu::noinline]] inline bool passes_byte_filter(const MemoryObject& object, std::size_t offset,
                                                 std::size_t size, race_filter::Uses use) {
  const ByteFilter::Owner owner{running_block->id(), running_block->phase(), running_thread->rank};
  for (std::size_t byte = offset; byte < offset + size; ++byte) {
    if (object.byte_filter->update(byte, owner, use)) [[unlikely]] {
      return false;
    }
  }
  return true;
}

/// Puts an access in the race screen, unless it may race.
template <std::size_t Size, bool IsShared>
[[gnu::always_inline]] inline bool passes_filter(const MemoryObject& object, std::size_t offset,
                                                 std::uint64_t owner, race_filter::Uses use) {
  if (object.filter_mode != FilterMode::all) [[unlikely]] {
    if (IsShared && object.filter_mode == FilterMode::by_warps) {
      return passes_warp_filter(object, offset, Size, use);
    }
    if (!IsShared && object.filter_mode == FilterMode::by_bytes) {
      return passes_byte_filter(object, offset, Size, use);
    }
    return use == race_filter::plain_read || object.filter_mode == FilterMode::none;
  }
  if (object.granule_shift == word_shift) [[likely]] {
    std::uint64_t* cells = object.cells + (offset >> word_shift);
    for (std::size_t word = 0; word * word_size < Size; ++word) {
      if (race_filter::update_cell(cells[word], !IsShared, owner, use)) [[unlikely]] {
        return false;
      }
    }
    return true;
  }
  return Size <= std::size_t{1} << object.granule_shift &&
         !race_filter::update_cell(object.cells[offset >> object.granule_shift], !IsShared, owner,
                                   use);
}

/// As passes_filter, for one of an area's `fast_path_words`, which have only the usual cells. It
/// may give up early.
template <race_filter::Uses Use, bool IsShared>
[[gnu::always_inline]] inline bool word_passes_filter(const MemoryObject& object,
                                                      std::size_t word) {
  const Block& block = *running_block;
  if constexpr (IsShared) {
    std::uint64_t& cell = object.cells[word];
    if (Use == race_filter::plain_read && race_filter::is_only_read(cell, block.common_owner()))
        [[likely]] {
      return true;
    }
    const race_filter::Step next =
        race_filter::step_within_block(cell, block.owner(*running_thread), Use);
    cell = next.cell;
    return !next.is_candidate;
  }
  if (object.filter_mode != FilterMode::all) {
    return Use == race_filter::plain_read || object.filter_mode == FilterMode::none;
  }
  const std::atomic_ref cell(object.cells[word]);
  std::uint64_t seen = cell.load(std::memory_order_relaxed);
  const race_filter::Step next = race_filter::step(seen, block.owner(*running_thread), Use);
  return !next.is_candidate &&
         (next.cell == seen ||
          cell.compare_exchange_weak(seen, next.cell, std::memory_order_relaxed));
}

/// The way for a word takes the fewest instructions, but only an area's `fast_path_words`.
enum class FastPath { word, any_size };

/// Does all that check_access would, or gives false, and then check_access must be called.
template <std::size_t Size, Operation Kind, bool IsShared, FastPath Taken>
[[gnu::always_inline]] inline bool passes_fast_path(const MemoryObject& object, CodeAddress site,
                                                    Address address) {
  constexpr bool writes = Kind == Operation::write;
  constexpr race_filter::Uses use = writes ? race_filter::plain_write : race_filter::plain_read;
  FiberWorker& worker = running_block->worker();
  const std::size_t offset = address - object.begin;
  const std::size_t word = std::rotr(offset, word_shift);
  const bool is_inside =
      Taken == FastPath::word ? word < object.fast_path_words : holds<Size>(object, offset);
  if (!is_inside || worker.accesses >= worker.fast_path_limit) [[unlikely]] {
    return false;
  }
  if (!IsShared && object.loader != nullptr && !object.loader->has(offset)) [[unlikely]] {
    return false;
  }
  if (Taken == FastPath::word && IsShared && object.defined == nullptr) {
    __builtin_unreachable();
  }
  if (!writes && !is_defined(object, offset, Size)) [[unlikely]] {
    return false;
  }
  const bool cannot_race = Taken == FastPath::word
                               ? word_passes_filter<use, IsShared>(object, word)
                               : passes_filter<Size, IsShared>(
                                     object, offset, running_block->owner(*running_thread), use);
  if (!cannot_race) [[unlikely]] {
    return false;
  }
  ++worker.accesses;
  if (writes) {
    ++worker.effects;
    note_write(*running_thread, site, object, offset, Size);
  }
  return true;
}

}  // namespace warpdiff::detail
