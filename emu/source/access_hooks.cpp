// What code built with -fsanitize=thread calls. The compile step renames each __tsan_* function
// to warpdiff_hook_tsan_*, so that these do not clash with a real sanitizer's.

#include <algorithm>

#include "core/os/loaded_file.hpp"
#include "emu/source/access.hpp"
#include "emu/source/fast_path.hpp"

namespace warpdiff::detail {
namespace {

/// GCC uses the sized hooks only for types that are aligned to their size, or to 8 bytes.
constexpr std::size_t alignment_for(std::size_t size) {
  return std::min<std::size_t>(size, 8);
}

/// The stack frame on the GPU of the function that holds an address, or 0 if nvcc inlined it.
std::size_t device_frame_bytes(const FiberWorker& worker, CodeAddress inside) {
  for (const DeviceFunction& function : worker.run.job.build->functions) {
    if (worker.source.image.linked(inside) - function.emulator_address < function.emulator_bytes) {
      return function.frame_bytes;
    }
  }
  return 0;
}

[[gnu::noinline]] void enter_function(Thread& thread, CodeAddress site, CodeAddress callee) {
  const FiberWorker& worker = block_of(thread).worker();
  const std::size_t limit = worker.run.settings.device_stack_bytes;
  const std::size_t used = thread.calls.empty() ? 0 : thread.calls.back().device_stack_bytes;
  const std::size_t needed = used + device_frame_bytes(worker, callee);
  // The driver grows the stack to fit any kernel that does not recurse.
  if (needed > limit &&
      std::ranges::find(thread.calls, callee, &Call::callee) != thread.calls.end()) {
    block_of(thread).fail(thread, site, fault::StackOverflow{needed, limit});
  }
  if (address_of(__builtin_frame_address(0)) < thread.stack.begin + worker.source.stack_headroom) {
    block_of(thread).fail(thread, site, fault::Unsupported{Feature::deep_recursion});
  }
  thread.calls.push_back({site, callee, needed, thread.call_path});
  thread.call_path = mix(thread.call_path, site) | 1;
  thread.needs_full_reset = true;
}

// Each way out of a hook is a jump to a function of its own, so that none needs a stack frame.

[[gnu::noinline]] void check_in_full(Address address, CodeAddress site, std::size_t size,
                                     Operation operation, bool is_volatile) {
  check_access(site, {address, size, operation}, alignment_for(size), is_volatile);
}

template <std::size_t Size, Operation Kind, bool IsShared>
[[gnu::noinline]] void check_any_in(Address address, CodeAddress site, const MemoryObject& object) {
  if (!passes_fast_path<Size, Kind, IsShared, FastPath::any_size>(object, site, address))
      [[unlikely]] {
    check_in_full(address, site, Size, Kind, false);
  }
}

template <std::size_t Size, Operation Kind, bool IsShared>
[[gnu::always_inline]] inline void check_in(Address address, CodeAddress site,
                                            const MemoryObject& object) {
  if (Size != word_size ||
      !passes_fast_path<Size, Kind, IsShared, FastPath::word>(object, site, address)) [[unlikely]] {
    check_any_in<Size, Kind, IsShared>(address, site, object);
  }
}

template <std::size_t Size, Operation Kind>
[[gnu::noinline]] void check_unshared(Address address, CodeAddress site) {
  if (address_space::contains(address)) [[likely]] {
    if (const MemoryObject* buffer = running_block->buffers().near(address)) [[likely]] {
      check_in<Size, Kind, false>(address, site, *buffer);
      return;
    }
  } else if ((Kind == Operation::read && is_built_in(address)) ||
             running_thread->stack.contains(address)) {
    return;
  } else if (const MemoryObject* variable = running_block->worker().last_variable;
             Kind == Operation::read && variable != nullptr) {
    // If the address lies elsewhere, this ends in the full check too.
    check_any_in<Size, Kind, false>(address, site, *variable);
    return;
  }
  check_in_full(address, site, Size, Kind, false);
}

template <std::size_t Size, Operation Kind>
[[gnu::always_inline]] inline void check_plain(Address address, CodeAddress site) {
  const SharedMemory& shared = running_block->shared();
  if (shared.has_variable_near(address)) [[likely]] {
    check_in<Size, Kind, true>(address, site, *shared.variable_near(address));
  } else {
    check_unshared<Size, Kind>(address, site);
  }
}

}  // namespace

#define WARPDIFF_ACCESS_HOOK(name, size, operation)                                             \
  void warpdiff_hook_tsan_##name##size(const void* pointer) {                                   \
    check_plain<size, Operation::operation>(address_of(pointer), WARPDIFF_CALL_SITE());         \
  }                                                                                             \
  void warpdiff_hook_tsan_volatile_##name##size(const void* pointer) {                          \
    check_in_full(address_of(pointer), WARPDIFF_CALL_SITE(), size, Operation::operation, true); \
  }

#define WARPDIFF_ACCESS_HOOKS(size)      \
  WARPDIFF_ACCESS_HOOK(read, size, read) \
  WARPDIFF_ACCESS_HOOK(write, size, write)

extern "C" {

WARPDIFF_ACCESS_HOOKS(1)
WARPDIFF_ACCESS_HOOKS(2)
WARPDIFF_ACCESS_HOOKS(4)
WARPDIFF_ACCESS_HOOKS(8)
WARPDIFF_ACCESS_HOOKS(16)

void warpdiff_hook_tsan_read_range(const void* pointer, std::size_t size) {
  check_range(WARPDIFF_CALL_SITE(), pointer, size, Operation::read);
}

void warpdiff_hook_tsan_write_range(const void* pointer, std::size_t size) {
  check_range(WARPDIFF_CALL_SITE(), pointer, size, Operation::write);
}

void warpdiff_hook_tsan_vptr_update(const void* pointer, const void* /*table*/) {
  check_range(WARPDIFF_CALL_SITE(), pointer, sizeof(void*), Operation::write);
}

void warpdiff_hook_tsan_func_entry(const void* caller) {
  // A kernel is called from outside the image. Only a debug build leaves it this hook.
  if (running_block->code().contains(address_of(caller))) {
    enter_function(*running_thread, address_of(caller), WARPDIFF_CALL_SITE());
  }
}

void warpdiff_hook_tsan_func_exit() {
  Thread& thread = *running_thread;
  if (thread.call_path != 0) {
    thread.call_path = thread.calls.back().callers_call_path;
    thread.calls.pop_back();
  }
}

}  // extern "C"

// What code built with -mindirect-branch=thunk-extern calls in place of a function pointer.
// The thunks run between a call's caller and callee, where every register may hold an argument.
// There is one for each register that can hold the target.

#pragma GCC visibility push(hidden)
extern "C" {

[[gnu::used]] Address forbidden_code_begin = 0;
[[gnu::used]] Address forbidden_code_end = 0;

[[noreturn, gnu::used]] void refuse_host_call(Address target) {
  fault_at_address(*running_thread, WARPDIFF_CALL_SITE(), {.address = target});
}

}  // extern "C"
#pragma GCC visibility pop

void forbid_calls_into(Address host_code) {
  const LoadedFile file = LoadedFile::holding(host_code).value_or(LoadedFile{});
  for (const AddressRange segment : file.segments) {
    if (segment.contains(host_code)) {
      forbidden_code_begin = segment.begin;
      forbidden_code_end = segment.begin + segment.size;
    }
  }
}

}  // namespace warpdiff::detail
