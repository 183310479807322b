#include "tools/compile/image_flags.hpp"

namespace warpdiff::detail {
namespace {

Arguments flags_for_all() {
  return {
      // What would crash the process, or mean something else on a GPU, has a hook in any mode.
      "-fsanitize=integer-divide-by-zero",
      "-fno-builtin-printf",
      "-fno-builtin-malloc",
      "-fno-builtin-free",
      // Calls through pointers go by way of a hook too. That cannot be had with CET's checks.
      "-mindirect-branch=thunk-extern",
      "-fcf-protection=none",

      // An endless loop is not to be deleted.
      "-fno-finite-loops",

      // Each operation rounds once, and errno is not written. Never add -frounding-math: with it,
      // an inexact constant from a constexpr call needs a static constructor, which the image
      // drops, and so reads as zero.
      "-ffp-contract=off",
      "-fno-math-errno",
      // Else a constant such as 1.0f / 0.0f would need a static constructor too.
      "-fno-trapping-math",

      // Reports take lines and call stacks from here.
      "-g",
      "-fno-optimize-sibling-calls",

      // A shared object of kernels alone, which shares no definition with the program.
      "-fPIC",
      "-ffunction-sections",
      "-fdata-sections",
      "-fvisibility=hidden",
      "-fno-gnu-unique",

      // Kernels run on fibers, whose stacks are sized from the frames, and must take no lock.
      "-fstack-usage",
      "-fno-stack-protector",
      "-fno-threadsafe-statics",

      // nvcc has judged the source already.
      "-w",
      "-Wno-narrowing",
      "-fpermissive",
  };
}

Arguments hook_flags() {
  return {
      // The hooks. The sanitizers' runtimes are never linked: the emulator implements the calls.
      "-fsanitize=thread", "-fsanitize=alignment,bounds,object-size", "-fsanitize=shift-exponent",
      "-fsanitize=float-cast-overflow,signed-integer-overflow",
      "--param=tsan-distinguish-volatile=1",

      // These would otherwise be expanded in place, with no hook.
      "-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset",

      // A struct that a call takes by value is then copied first, and the copy has a hook.
      "-fno-elide-constructors",

      // The optimiser must not hide a bug from the hooks, as it would by
      "-fno-tree-sink",                      // moving a load below the bounds test that follows it,
      "-fno-tree-sra",                       // splitting a float4 access into four aligned ones,
      "-fno-ipa-sra",                        // doing so to a parameter,
      "-fno-ipa-reference-addressable",      // dropping stores to a variable that is never read,
      "-fno-delete-null-pointer-checks",     // reasoning from a null pointer's dereference,
      "-fno-aggressive-loop-optimizations",  // or cutting short a loop that overruns an array.
  };
}

Arguments fast_flags() {
  return {
      "-O3",
      // Kernels that pun types or overflow get the results that they get when checked.
      "-fno-strict-aliasing",
      "-fwrapv",
      // The library's memcpy and memset have hooks, so a loop is not to become a call of one.
      "-fno-tree-loop-distribute-patterns",
      "-fno-var-tracking",
  };
}

}  // namespace

Arguments image_flags(BuildMode mode, int gcc_major_version) {
  if (mode == BuildMode::fast) {
    return join({fast_flags(), flags_for_all()});
  }
  // -O1 is enough to flatten kernels and keep locals in registers. A debugger may be asked for
  // blockIdx where the source never names it.
  const Arguments own = mode == BuildMode::debug
                            ? Arguments{"-O0", "-fno-eliminate-unused-debug-symbols"}
                            : Arguments{"-O1"};
  Arguments flags = join({own, hook_flags(), flags_for_all()});
  if (gcc_major_version >= 12) {
    // An unset local reads the same in every run.
    flags.emplace_back("-ftrivial-auto-var-init=pattern");
  }
  return flags;
}

}  // namespace warpdiff::detail
