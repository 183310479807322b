// For each function X of the toolkit's libraries, this file defines the two symbols that a
// program's calls of X are bound to:
//   warpdiff_X  is the name that the compile step gives to X. The definition here reports the
//               call as unsupported. It is weak, so any other definition of warpdiff_X replaces it.
//   __wrap_X    is the name that the linker gives to X in all other objects. It jumps through a
//               Route (see host_watch.cpp), either to warpdiff_X or to the real X.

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
        leaq 2b(%rip), %rdi
        jmp warpdiff_missing_function@PLT
    .endif
    .globl __wrap_\symbol
    .type __wrap_\symbol, @function
    __wrap_\symbol:
      jmp *3b(%rip)
    .popsection
  .endm

  .pushsection .data.warpdiff_routes, "aw"
  .balign 8
  .globl warpdiff_first_route, warpdiff_routes_end
  .hidden warpdiff_first_route, warpdiff_routes_end
  warpdiff_first_route:
  .popsection
)"
#define WARPDIFF_RUNTIME_NAME(symbol, function) "warpdiff_entry_points " #symbol ", " #function "\n"
#include "runtime_names.inc"
#undef WARPDIFF_RUNTIME_NAME
R"(
  .pushsection .data.warpdiff_routes, "aw"
  warpdiff_routes_end:
  .popsection
)");
// clang-format on
