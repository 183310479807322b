#pragma once

// All that the gdb extension, extension.py, reads and writes. libwarpdiff.so has no debug
// information, so the extension takes each of these structs for a row of 64-bit words.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "emu/engine/thread.hpp"
#include "emu/source/fiber.hpp"

namespace warpdiff::detail {

/// Those that a call preserves, which are enough to look at the caller.
struct Registers : SavedRegisters {
  Address stack_pointer;
};

struct ThreadView {
  const Thread* identity;
  const uint3* block_index;
  const uint3* index;
  const Thread::State* state;
  const CodeAddress* site;
  /// Begins with the two ends of its elements, each of which begins with its site.
  const std::vector<Call>* calls;
  /// Leads to the top of its stack.
  const FiberContext* context;
};

static_assert(sizeof(Call) == 32 && offsetof(Call, site) == 0, "extension.py reads the calls");
static_assert(sizeof(Registers) == 64, "extension.py names the registers");
static_assert(sizeof(Thread::State) == 1 && static_cast<int>(Thread::State::ended) == 5,
              "extension.py names the states");

struct DebuggerView {
  std::uint64_t version = 1;
  /// The rest is set only while a launch is being replayed.
  const char* kernel = nullptr;
  const dim3* grid = nullptr;
  const dim3* block = nullptr;
  /// The threads of the resident blocks.
  const ThreadView* threads = nullptr;
  std::uint64_t thread_count = 0;
  /// The replaying system thread's own variables.
  Thread* const* running = nullptr;
  uint3* thread_index = nullptr;
  uint3* block_index = nullptr;
  /// Not 0 while the registers and those two indices are a show for the debugger. SIGPROF is then
  /// pending, and its handler puts back the indices and `real_registers`, unless the stack pointer
  /// is another than this, as it is in a call from the debugger.
  Address shown_stack_pointer = 0;
  Registers real_registers{};
};

}  // namespace warpdiff::detail

extern "C" warpdiff::detail::DebuggerView warpdiff_debugger_view;
