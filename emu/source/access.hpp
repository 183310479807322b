#pragma once

// The path of every load and store: find the memory, end the thread if the access is bad, tell
// the observers.

#include <cstring>

#include "emu/engine/block.hpp"
#include "emu/engine/shadow.hpp"
#include "emu/source/poll.hpp"

namespace warpdiff::detail {

/// Ends the thread, for an access at an address that is not its to touch.
[[noreturn]] void fault_at_address(Thread& thread, CodeAddress site, const Attempt& attempt);

/// For an address in no buffer's or shared variable's slot: the variable that it is in or beside,
/// or null for memory that needs no checks. Ends the thread if it is neither.
const MemoryObject* find_other_object(Thread& thread, CodeAddress site, const Attempt& attempt);

[[noreturn]] void fault_in_object(Thread& thread, CodeAddress site, const Attempt& attempt,
                                  const MemoryObject& object, std::size_t alignment);

/// What only some runs need before an access: pre-emption, and faults that were left for it.
void do_pre_access_work(Thread& thread, const MemoryAccess& access);

/// Call when Worker::checkpoint is due. A thread that is still at the same read, and has stored
/// nothing since, may be polling a flag that is not volatile, and gives way.
void pass_checkpoint(Thread& thread, CodeAddress site, Address address);

/// GCC hooks reads of blockDim and gridDim, whose type has a constructor.
inline bool is_built_in(Address address) {
  const auto lies_in = [&](const uint3& variable) {
    return address - address_of(&variable) < sizeof variable;
  };
  return lies_in(block_size) || lies_in(grid_size) || lies_in(thread_index) || lies_in(block_index);
}

/// The area that an access lies within, or null for the thread's own memory and for literals.
/// Ends the thread if the access is bad.
[[gnu::always_inline]] inline const MemoryObject* locate(Thread& thread, CodeAddress site,
                                                         const Attempt& attempt,
                                                         std::size_t alignment) {
  Block& block = *thread.block;
  const MemoryObject* object = address_space::contains(attempt.address)
                                   ? block.buffers().near(attempt.address)
                                   : block.shared().variable_near(attempt.address);
  if (object == nullptr) [[unlikely]] {
    if (thread.stack.contains(attempt.address)) {
      return nullptr;
    }
    object = find_other_object(thread, site, attempt);
    if (object == nullptr) {
      return nullptr;
    }
  }
  const std::uint64_t offset = attempt.address - object->begin;
  if (offset >= object->size || attempt.size > object->size - offset ||
      attempt.address % alignment != 0) [[unlikely]] {
    fault_in_object(thread, site, attempt, *object, alignment);
  }
  if (object->loader != nullptr) [[unlikely]] {
    object->loader->load(offset, attempt.size);
  }
  return object;
}

/// Brings the shadow state up to date, and tells the observers.
void record_access(Thread& thread, const MemoryAccess& access);

/// Call before a load or store that is not atomic. Returns only if it may go ahead.
[[gnu::always_inline]] inline void check_access(CodeAddress site, const Attempt& attempt,
                                                std::size_t alignment, bool is_volatile = false) {
  Thread& thread = *running_thread;
  const MemoryObject* object = locate(thread, site, attempt, alignment);
  if (object == nullptr) {
    return;
  }
  Worker& worker = thread.block->worker();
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

/// For library functions, which may be given nothing to touch.
inline void check_range(CodeAddress site, const void* pointer, std::size_t size,
                        Operation operation) {
  if (size != 0) {
    check_access(site, {address_of(pointer), size, operation}, 1);
  }
}

}  // namespace warpdiff::detail
