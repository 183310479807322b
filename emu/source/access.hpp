#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "emu/engine/memory_access.hpp"
#include "emu/source/fiber_block.hpp"

namespace warpdiff::detail {

/// Call before an atomic operation or a volatile read. A thread that keeps asking the same
/// question, and getting the same answer, gives way.
[[gnu::always_inline]] inline void poll(Thread& thread, CodeAddress site, std::uint64_t question,
                                        std::uint64_t answer) {
  constexpr std::uint32_t repeats_per_spin = 4;
  constexpr std::uint64_t odd_factor = 0x9e3779b97f4a7c15;
  SpinState& spin = thread.spin;
  thread.needs_full_reset = true;
  const FiberWorker& worker = block_of(thread).worker();
  const auto accesses = [&] { return static_cast<std::uint32_t>(worker.accesses); };
  const auto digest =
      static_cast<std::uint32_t>(((answer + site) * odd_factor ^ question) * odd_factor >> 32);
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

// The path of every load and store: find the memory, end the thread if the access is bad, tell
// the observers.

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
  const MemoryObject* object = object_near(*thread.block, attempt.address);
  if (object == nullptr) [[unlikely]] {
    if (thread.stack.contains(attempt.address)) {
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

/// Call before a load or store that is not atomic. Returns only if it may go ahead.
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

/// For library functions, which may be given nothing to touch.
inline void check_range(CodeAddress site, const void* pointer, std::size_t size,
                        Operation operation) {
  if (size != 0) {
    check_access(site, {address_of(pointer), size, operation}, 1);
  }
}

/// From now on, a kernel that calls through a pointer into the program or library which holds
/// `host_code` is ended. Such a pointer was made on the host, and leads to code without hooks.
void forbid_calls_into(Address host_code);

}  // namespace warpdiff::detail
