#pragma once

// Checks each load and store of a kernel: finds the object, ends the thread if the access is bad,
// and otherwise records it. The hooks try the fast path at the end of this file first.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>

#include "emu/engine/memory_access.hpp"
#include "emu/engine/race_filter.hpp"
#include "emu/source/fiber_block.hpp"

namespace warpdiff::detail::emu {

/// Call before an atomic operation or a volatile read. A thread that keeps reading the same value
/// at the same place is taken to be waiting, and yields.
[[gnu::always_inline]] inline void poll(Thread& thread, CodeAddress site, std::uint64_t location,
                                        std::uint64_t seen) {
  constexpr std::uint32_t repeats_per_spin = 4;
  constexpr std::uint64_t odd_factor = 0x9e3779b97f4a7c15;
  SpinState& spin = thread.spin;
  thread.needs_full_reset = true;
  const FiberWorker& worker = block_of(thread).worker();
  const auto accesses = [&] { return static_cast<std::uint32_t>(worker.accesses); };
  const auto digest =
      static_cast<std::uint32_t>(((seen + site) * odd_factor ^ location) * odd_factor >> 32);
  const auto [newest, second, third, oldest] = spin.polls;
  if (digest != newest && digest != second && digest != third && digest != oldest) [[likely]] {
    spin.polls = {digest, newest, second, third};
    spin.repeats = 0;
  } else {
    spin.repeats = spin.accesses == accesses() ? spin.repeats + 1 : 0;
  }
  if (spin.repeats == repeats_per_spin) [[unlikely]] {
    spin.repeats = 0;
    block_of(thread).spin(thread, site);
  } else {
    block_of(thread).count_operation(thread, site);
  }
  spin.accesses = accesses();
}

/// Ends the thread with the fault that fits an address outside all of its memory.
[[noreturn]] void fault_at_address(Thread& thread, CodeAddress site, const Attempt& attempt);

/// Looks up an address that is in no slot of a buffer or shared variable. Gives the variable that
/// it is in or beside, or null for memory that needs no checks. Otherwise it ends the thread.
const MemoryObject* find_other_object(Thread& thread, CodeAddress site, const Attempt& attempt);

/// Ends the thread if an access to its stack touches a red zone, or a variable that has ended.
/// Only a BuildMode::locals build has the shadow memory for this.
void check_local(Thread& thread, CodeAddress site, const Attempt& attempt);

[[noreturn]] void fault_in_object(Thread& thread, CodeAddress site, const Attempt& attempt,
                                  const MemoryObject& object, std::size_t alignment);

/// Pre-empts the thread, or raises a fault that a UBSan hook left. See has_pre_access_work.
void do_pre_access_work(Thread& thread, const MemoryAccess& access);

/// Call when FiberWorker::checkpoint is due. A thread that is at the same read as last time, with
/// no store since, may be polling a flag that is not volatile, and so it yields.
void pass_checkpoint(Thread& thread, CodeAddress site, Address address);

/// GCC calls a hook for reads of blockDim and gridDim, because their type has a constructor.
inline bool is_built_in(Address address) {
  const auto lies_in = [&](const uint3& variable) {
    return address - address_of(&variable) < sizeof variable;
  };
  return lies_in(block_size) || lies_in(grid_size) || lies_in(thread_index) || lies_in(block_index);
}

/// Gives the object that an access lies within, or null for the thread's own stack and for
/// literals. Ends the thread if the access is bad.
[[gnu::always_inline]] inline const MemoryObject* locate(Thread& thread, CodeAddress site,
                                                         const Attempt& attempt,
                                                         std::size_t alignment) {
  const MemoryObject* object = object_near(*thread.block, attempt.address);
  if (object == nullptr) [[unlikely]] {
    if (thread.stack.contains(attempt.address)) {
      if (block_of(thread).worker().source.guards_locals) {
        check_local(thread, site, attempt);
      }
      return nullptr;
    }
    object = find_other_object(thread, site, attempt);
    if (object == nullptr) {
      return nullptr;
    }
  }
  if (!is_valid(attempt, *object, alignment)) [[unlikely]] {
    fault_in_object(thread, site, attempt, *object, alignment);
  }
  if (object->loader != nullptr) [[unlikely]] {
    object->loader->load(attempt.address - object->begin, attempt.size);
  }
  return object;
}

/// Call before a load or store that is not atomic. Returns only if the access may go ahead.
[[gnu::always_inline]] inline void check_access(CodeAddress site, const Attempt& attempt,
                                                std::size_t alignment, bool is_volatile = false) {
  Thread& thread = *running_thread;
  const MemoryObject* object = locate(thread, site, attempt, alignment);
  if (object == nullptr) {
    return;
  }
  FiberWorker& worker = block_of(thread).worker();
  const MemoryAccess access{thread,       *object, attempt.address - object->begin,
                            attempt.size, site,    attempt.operation,
                            is_volatile};
  if (worker.has_pre_access_work) [[unlikely]] {
    do_pre_access_work(thread, access);
  }
  if (is_volatile && attempt.operation == Operation::read) {
    worker.behaviour.polled = true;
    worker.behaviour.blocks_may_communicate |= object->space != Space::shared;
    std::uint64_t value = 0;
    std::memcpy(&value, pointer_at(attempt.address), std::min(attempt.size, sizeof value));
    poll(thread, site, attempt.address, value);
  } else if (++worker.accesses >= worker.checkpoint.due) [[unlikely]] {
    pass_checkpoint(thread, site, attempt.address);
  }
  if (attempt.operation == Operation::write) {
    ++worker.effects;
  }
  record_access(thread, access);
}

/// Checks the memory that a library function will touch, which may be of size 0.
inline void check_range(CodeAddress site, const void* pointer, std::size_t size,
                        Operation operation) {
  if (size != 0) {
    check_access(site, {address_of(pointer), size, operation}, 1);
  }
}

/// From now on, ends any thread that calls through a pointer into the program or library that holds
/// `host_code`. Such a pointer was made on the host, and leads to code without hooks.
void forbid_calls_into(Address host_code);

// The rest is the fast path. It handles plain accesses that are clearly valid, as nearly all are.

/// Whether an access lies within an object, and is aligned to its size.
template <std::size_t Size>
[[gnu::always_inline]] inline bool holds(const MemoryObject& object, std::size_t offset) {
  // The rotation moves any misaligned low bits to the top, which makes the comparison fail.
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

/// Records an access in the race filter. Returns false if the access may race.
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

/// A faster passes_filter for one of an object's `fast_path_words`. It may also return false when
/// another worker changes the cell at the same moment.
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

/// FastPath::word takes the fewest instructions, but handles only an object's `fast_path_words`.
enum class FastPath { word, any_size };

/// Does everything that check_access would. If it returns false, call check_access instead.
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

}  // namespace warpdiff::detail::emu
