// For each function X of the toolkit's libraries, this file defines the two symbols that a
// program's calls of X are bound to:
//   warpdiff_X  is the name that the compile step gives to X. The definition here reports the
//               call as unsupported. It is weak, so any other definition of warpdiff_X replaces it.
//   __wrap_X    is the name that the linker gives to X in all other objects. It jumps through a
//               Route (see host_watch.cpp), either to warpdiff_X or to the real X.
// warpdiff_X_ptsz is X as it is called with `--default-stream per-thread`.

// clang-format off
asm(R"(
  .macro warpdiff_entry_points symbol, function
    .pushsection .rodata
    1: .asciz "\symbol"
    2: .asciz "\function"
    .popsection

    .pushsection .data.warpdiff_routes, "aw"
    3: .quad warpdiff_\function, 1b
    .popsection

    .pushsection .text
    .ifndef .Lfallback_\function
      .weak warpdiff_\function
      .type warpdiff_\function, @function
      .Lfallback_\function:
      warpdiff_\function:
        leaq 2b(%rip), %r11
        jmp .Lmissing
    .endif
    .globl __wrap_\symbol
    .type __wrap_\symbol, @function
    __wrap_\symbol:
      jmp *3b(%rip)
    .popsection
  .endm

  .macro warpdiff_per_thread_entry function
    .pushsection .text
    .globl warpdiff_\function\()_ptsz
    .type warpdiff_\function\()_ptsz, @function
    .Lfallback_\function\()_ptsz:
    warpdiff_\function\()_ptsz:
      movq warpdiff_is_per_thread@gottpoff(%rip), %r11
      movb $1, %fs:(%r11)
      jmp warpdiff_\function@PLT
    .popsection
  .endm

  .pushsection .text
  .Lmissing:
    .cfi_startproc
    .irp register, r9, r9, r8, rcx, rdx, rsi, rdi
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %r11, %rdi
    mov %rsp, %rsi
    call warpdiff_missing_function@PLT
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
    .cfi_endproc
  .popsection

  .pushsection .data.warpdiff_routes, "aw"
  .balign 8
  .globl warpdiff_first_route, warpdiff_routes_end
  .hidden warpdiff_first_route, warpdiff_routes_end
  warpdiff_first_route:
  .popsection
)"
#define WARPDIFF_PER_THREAD(function) "warpdiff_per_thread_entry " #function "\n"
#include "per_thread_names.inc"
#undef WARPDIFF_PER_THREAD
#define WARPDIFF_RUNTIME_NAME(symbol, function) "warpdiff_entry_points " #symbol ", " #function "\n"
#include "runtime_names.inc"
#undef WARPDIFF_RUNTIME_NAME
R"(
  .pushsection .data.warpdiff_routes, "aw"
  warpdiff_routes_end:
  .popsection
)");
// clang-format on
