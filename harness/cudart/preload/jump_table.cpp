// The whole source of the two libraries that stand in for libcudart.so and libcuda.so in a program
// that is already built. Each function X that the real library exports jumps to libwarpdiff's
// warpdiff_X. WARPDIFF_NAMES is the file that lists the functions. The C library's functions that
// host_accesses.cpp replaces are here too, since the loader finds these libraries before that one.

// clang-format off
asm(R"(
  .macro warpdiff_jump symbol, function
    .pushsection .text
    .globl \symbol
    .type \symbol, @function
    \symbol:
      jmp warpdiff_\function@PLT
    .popsection
  .endm
  .irp name, read, write, writev, fread, fwrite
    warpdiff_jump \name, \name
  .endr
)"
#define WARPDIFF_RUNTIME_NAME(symbol, function) "warpdiff_jump " #symbol ", " #function "\n"
#include WARPDIFF_NAMES
#undef WARPDIFF_RUNTIME_NAME
);
// clang-format on
