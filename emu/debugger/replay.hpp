#pragma once

// Runs a launch once more for gdb, after its verdict. The checked runs use images whose symbols gdb
// cannot see, and there may be many of them. This run stops at the user's breakpoints and at the
// very threads that the findings name, and has no time limit while it is stopped.
//
// trap.hpp makes a stop, and extension.py adds cuda-gdb's commands to gdb. view.hpp declares the
// memory that the extension reads.

#include <span>

#include <warpdiff/detail/kernel.hpp>

#include "core/findings/diagnostic.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail::emu {

/// A launch, and what its checked run showed.
struct CheckedLaunch {
  const Job& job;
  Invoker invoke;
  RunSettings settings;
  std::span<const Diagnostic> findings;
  bool has_finished;
  /// Another order of the threads might not show the same findings.
  bool depends_on_timing;
};

void replay_in_debugger(const CheckedLaunch& launch);

}  // namespace warpdiff::detail::emu
