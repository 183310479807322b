// The symbols to which a program's calls into the toolkit's libraries are bound:
//   warpdiff_X  is what the compile step renames X to. It is weak here, so a definition elsewhere
//               wins, and what has none is reported as unsupported.
//   __wrap_X    is what the linker renames X to in every other object. It jumps through a Route.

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
