#pragma once

// The memory that the gdb extension, extension.py, reads and writes. libwarpdiff.so has no debug
// information, so the extension reads each of these structs as an array of 64-bit words.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "emu/engine/thread.hpp"
#include "emu/source/fiber.hpp"

namespace warpdiff::detail::emu {

/// The registers that a call preserves, which are enough for gdb to show the calling frame.
struct Registers : SavedRegisters {
  Address stack_pointer;
};

struct ThreadView {
  const Thread* identity;
  const uint3* block_index;
  const uint3* index;
  const Thread::State* state;
  const CodeAddress* site;
  /// The extension relies on a vector starting with its begin and end pointers.
  const std::vector<Call>* calls;
  /// A waiting thread's saved stack pointer, which points to its SavedRegisters.
  const FiberContext* context;
};

static_assert(sizeof(Call) == 32 && offsetof(Call, site) == 0, "extension.py reads the calls");
static_assert(sizeof(Registers) == 64, "extension.py names the registers");
static_assert(sizeof(Thread::State) == 1 && static_cast<int>(Thread::State::ended) == 5,
              "extension.py names the states");

struct DebuggerView {
  std::uint64_t version = 1;
  /// The remaining members are set only while a launch is being replayed.
  const char* kernel = nullptr;
  const dim3* grid = nullptr;
  const dim3* block = nullptr;
  /// The threads of the resident blocks.
  const ThreadView* threads = nullptr;
  std::uint64_t thread_count = 0;
  /// These point to thread-local variables of the system thread that runs the replay.
  Thread* const* running = nullptr;
  uint3* thread_index = nullptr;
  uint3* block_index = nullptr;
  /// Non-zero while the debugger is shown another frame or thread, in place of the real registers
  /// and indices. SIGPROF is then pending, and its handler restores them. The handler does nothing
  /// if the stack pointer differs from this value, as in a function call from gdb.
  Address shown_stack_pointer = 0;
  Registers real_registers{};
};

}  // namespace warpdiff::detail::emu

extern "C" warpdiff::detail::emu::DebuggerView warpdiff_debugger_view;
