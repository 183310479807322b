// What code built with -mindirect-branch=thunk-extern calls in place of a function pointer.

#include "emu/source/call_hooks.hpp"

#include "core/os/loaded_file.hpp"
#include "emu/source/access.hpp"

// The thunks run between a call's caller and callee, where every register may hold an argument.
// There is one for each register that can hold the target.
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

namespace warpdiff::detail {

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
