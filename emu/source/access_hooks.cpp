// The hooks that code built with -fsanitize=thread calls. The compile step renames each __tsan_*
// function to warpdiff_hook_tsan_*, so that these do not clash with a real sanitizer's.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/os/loaded_file.hpp"
#include "emu/engine/race_filter.hpp"
#include "emu/source/access.hpp"

namespace warpdiff::detail::emu {
namespace {

/// GCC uses the sized hooks only for types that are aligned to their size, or to 8 bytes.
constexpr std::size_t alignment_for(std::size_t size) {
  return std::min<std::size_t>(size, 8);
}

/// The size of the GPU's stack frame for the function at an address, or 0 if nvcc inlined it.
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
    fail(site, fact::StackOverflow{thread.calls.size() + 1, needed, limit});
  }
  if (address_of(__builtin_frame_address(0)) < thread.stack.begin + worker.source.stack_headroom) {
    fail(site, fault::Unsupported{Feature::deep_recursion});
  }
  block_of(thread).worker().behaviour.made_calls = true;
  thread.calls.push_back({site, callee, needed, thread.call_path});
  thread.call_path = mix(thread.call_path, site) | 1;
  thread.needs_full_reset = true;
}

// A hook leaves its fast path only by a tail call to one of these, so it needs no stack frame.

[[gnu::noinline]] void check_slow(Address address, CodeAddress site, std::size_t size,
                                  Operation operation, bool is_volatile) {
  check_access(site, {address, size, operation}, alignment_for(size), is_volatile);
}

template <std::size_t Size, Operation Kind, bool IsShared>
[[gnu::noinline]] void check_any_in(Address address, CodeAddress site, const MemoryObject& object) {
  if (!passes_fast_path<Size, Kind, IsShared, FastPath::any_size>(object, site, address))
      [[unlikely]] {
    check_slow(address, site, Size, Kind, false);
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
    if (const MemoryObject* buffer = running_block->buffer_near(address)) [[likely]] {
      check_in<Size, Kind, false>(address, site, *buffer);
      return;
    }
  } else if ((Kind == Operation::read && is_built_in(address)) ||
             running_thread->stack.contains(address)) {
    return;
  } else if (const MemoryObject* variable = running_block->worker().last_variable;
             Kind == Operation::read && variable != nullptr) {
    // If the address is not in that variable, check_any_in falls back on the full check.
    check_any_in<Size, Kind, false>(address, site, *variable);
    return;
  }
  check_slow(address, site, Size, Kind, false);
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

#define WARPDIFF_ACCESS_HOOK(name, size, operation)                                          \
  void warpdiff_hook_tsan_##name##size(const void* pointer) {                                \
    check_plain<size, Operation::operation>(address_of(pointer), WARPDIFF_CALL_SITE());      \
  }                                                                                          \
  void warpdiff_hook_tsan_volatile_##name##size(const void* pointer) {                       \
    check_slow(address_of(pointer), WARPDIFF_CALL_SITE(), size, Operation::operation, true); \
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
  // Skip the kernel itself, whose caller is outside the image. It has this hook in a debug build.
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

// Code built with -mindirect-branch=thunk-extern calls one of these thunks in place of a function
// pointer. There is a thunk for each register that can hold the target. They are written in
// assembly because any other register may hold an argument.
__asm__(R"(
  .pushsection .text
  .irp target, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
  .globl warpdiff_hook_x86_indirect_thunk_\target
  .type warpdiff_hook_x86_indirect_thunk_\target, @function
warpdiff_hook_x86_indirect_thunk_\target:
  cmp forbidden_code_begin(%rip), %\target
  jb 1f
  cmp forbidden_code_end(%rip), %\target
  jae 1f
  mov %\target, %rdi
  jmp refuse_host_call
1:
  jmp *%\target
  .endr
  .popsection
)");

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
  if (forbidden_code_begin <= host_code && host_code < forbidden_code_end) {
    return;
  }
  const LoadedFile file = LoadedFile::holding(host_code).value_or(LoadedFile{});
  for (const AddressRange segment : file.segments) {
    if (segment.contains(host_code)) {
      forbidden_code_begin = segment.begin;
      forbidden_code_end = segment.begin + segment.size;
    }
  }
}

namespace {

/// 5040 is a multiple of each length up to 10, so a short loop is at the same read each checkpoint.
constexpr std::uint64_t accesses_per_checkpoint = 5040;

}  // namespace

void fault_at_address(Thread& thread, CodeAddress site, const Attempt& attempt) {
  using Is = fact::InvalidPointer::Is;
  const FiberBlock& block = block_of(thread);
  if (const std::optional<Fault> fault = stray_access_fault(block, attempt)) {
    fail(site, *fault);
  }
  const AddressRange above_own_stack{thread.stack.begin + thread.stack.size, page_bytes};
  if (above_own_stack.contains(attempt.address)) {
    fail(site, fault::OutsideLocal{attempt});
  }
  Is is = Is::never_allocated;
  if (block.worker().stacks->contains(attempt.address)) {
    is = Is::other_threads_local;
  } else if (block.worker().source.image.contains(attempt.address)) {
    is = Is::constant;
  }
  fail(site, fault::BadPointer{attempt, is});
}

void fault_in_object(Thread& thread, CodeAddress site, const Attempt& attempt,
                     const MemoryObject& object, std::size_t alignment) {
  if (attempt.address - object.begin < object.size && thread.misaligned.contains(attempt.address)) {
    const Attempt whole{thread.misaligned.begin, 0, attempt.operation};
    fail(site, fault::Misaligned{whole, &object, thread.misaligned.size});
  }
  fail(site, fault_in(object, attempt, alignment));
}

const MemoryObject* find_other_object(Thread& thread, CodeAddress site, const Attempt& attempt) {
  FiberWorker& worker = block_of(thread).worker();
  const MemoryObject& workspace = worker.run.memory.grid_workspace();
  if (AddressRange{workspace.begin, workspace.size}.contains(attempt.address)) {
    return &workspace;
  }
  if (worker.source.is_host_copy) {
    return nullptr;  // The host program's copy uses the host program's variables.
  }
  const bool reads = attempt.operation == Operation::read;
  if (worker.source.image.contains(attempt.address)) {
    const MemoryObject* object = worker.run.memory.variable_near(attempt.address);
    worker.last_variable = object;
    if (reads || (object != nullptr && object->space != Space::constant)) {
      return object;
    }
  } else if (reads && is_built_in(attempt.address)) {
    return nullptr;
  }
  fault_at_address(thread, site, attempt);
}

void do_pre_access_work(Thread& thread, const MemoryAccess& access) {
  FiberBlock& block = block_of(thread);
  FiberWorker& worker = block.worker();
  if (worker.row_overrun && access.object.space == Space::shared &&
      worker.row_overrun->name == access.object.name) {
    fault::OutsideArray overrun = *worker.row_overrun;
    overrun.access = &access;
    fail(access.site, overrun);
  }
  const Attempt attempt{access.object.begin + access.offset, access.size, access.operation};
  if (thread.misaligned.contains(attempt.address)) {
    fault_in_object(thread, access.site, attempt, access.object, 1);
  }
  // For a struct copy, GCC calls the write hook, then the read hook, and only then stores.
  const bool store_may_be_pending = worker.wrote_last && access.operation == Operation::read;
  if (!store_may_be_pending && !worker.row_overrun) {
    block.maybe_preempt(thread, access.site);
  }
  worker.wrote_last = access.operation == Operation::write;
}

void pass_checkpoint(Thread& thread, CodeAddress site, Address address) {
  FiberWorker& worker = block_of(thread).worker();
  const FiberWorker::Checkpoint last = std::exchange(
      worker.checkpoint, {worker.accesses + accesses_per_checkpoint, address, worker.effects});
  worker.update_fast_path_limit();
  if (last.address == address && last.effects == worker.effects) {
    ++worker.effects;  // The loop may be endless work and not a wait, so rule out a deadlock.
    block_of(thread).spin(thread, site);
  }
}

}  // namespace warpdiff::detail::emu
