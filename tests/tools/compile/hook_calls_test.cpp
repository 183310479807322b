#include "tools/compile/passes.hpp"

#include <gtest/gtest.h>

#include <string>

namespace warpdiff::detail::tools {
namespace {

constexpr const char* entry_call = "\tcall\t__tsan_func_entry@PLT\n";

TEST(HookCalls, OnlyHooksLeaveThePlt) {
  EXPECT_EQ(shorten_hook_calls("\tcall\t__tsan_read4@PLT\n"),
            "\tcall\t*__tsan_read4@GOTPCREL(%rip)\n");
  // The linker knows the last by its length.
  const std::string others =
      "\t.string\t\"\\tcall\\t__tsan_read4@PLT\"\n"
      "\tcall\t__x86_indirect_thunk_rax@PLT\n"
      "\tcall\t__tls_get_addr@PLT\n";
  EXPECT_EQ(shorten_hook_calls(others), others);
}

TEST(HookCalls, OnlyKernelsLoseTheirEntryHook) {
  const std::string kernel = "\t.section\t.text._Z1kv,\"axR\",@progbits\n";
  const std::string instance = "\t.section\t.text._Z1tIiEvv,\"axGR\",@progbits,_Z1tIiEvv,comdat\n";
  const std::string helper = "\t.section\t.text._Z1Rv,\"ax\",@progbits\n";
  EXPECT_EQ(shorten_hook_calls(kernel + entry_call + instance + entry_call + helper + entry_call),
            kernel + instance + helper + "\tcall\t*__tsan_func_entry@GOTPCREL(%rip)\n");
}

}  // namespace
}  // namespace warpdiff::detail::tools
