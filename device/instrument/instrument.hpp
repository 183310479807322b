#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/ptx/source_lines.hpp"
#include "device/instrument/instructions.hpp"

namespace warpdiff::detail::instrumentation {

using ptx::SourceLine;

/// An instruction before which a hook is called.
struct Site {
  /// `wait` for a barrier, and `execute` for a trap or a failed assert.
  Operation operation = Operation::execute;
  /// Of an access, and of one of its lanes.
  std::size_t bytes = 0;
  std::size_t lane_bytes = 0;
  /// Innermost first. Empty if the PTX does not say.
  std::vector<SourceLine> lines;
  /// Of a store or an atomic.
  WriteForm form = WriteForm::store;
};

/// A variable that accesses are held against.
struct WatchedVariable {
  std::string symbol;
  StateSpace space = StateSpace::global;
  /// 0 for dynamic shared memory.
  std::size_t size = 0;
};

/// An instruction that may touch memory, and that was left as it is.
struct Gap {
  /// With its modifiers.
  std::string opcode;
  std::vector<SourceLine> lines;
};

/// Sites and variables are numbered in the order in which the kernel reaches them, so kernels with
/// one code hash number them alike, wherever their source lies.
struct InstrumentedPtx {
  /// A whole module, of only what the kernel reaches and the worker needs.
  std::string ptx;
  std::vector<Site> sites;
  std::vector<WatchedVariable> variables;
  std::vector<Gap> gaps;
  /// The kernel may rightly use global addresses outside all buffers and variables.
  bool has_other_memory = false;
  /// If so, ptxas may be unable to tell how much stack the kernel needs.
  bool may_recurse = false;
  WriteOrdering ordering;
};

/// An instrumented kernel that logs writes checks accesses too, and has the same sites and
/// variables.
enum class Purpose { check_accesses, log_writes };

/// With no more registers than this, a multiprocessor holds as many threads as it ever can.
inline constexpr int fewest_registers = 32;

/// Throws Error if the module has no such kernel, or its line information is malformed. ptxas will
/// spill what does not fit in `registers`.
InstrumentedPtx instrument(const ptx::Module& module, std::string_view kernel,
                           Purpose purpose = Purpose::check_accesses,
                           int registers = fewest_registers);

}  // namespace warpdiff::detail::instrumentation
