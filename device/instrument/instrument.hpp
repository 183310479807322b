#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/ptx/source_lines.hpp"
#include "device/instrument/instructions.hpp"

namespace warpdiff::detail::device::instrumentation {

using ptx::SourceLine;

/// An instruction before which a hook is called.
struct Site {
  /// `wait` for a barrier, and `execute` for a trap or a failed assert.
  Operation operation = Operation::execute;
  /// The size of the whole access, and of one lane if it is a vector.
  std::size_t bytes = 0;
  std::size_t lane_bytes = 0;
  /// The source line, then the calls that inlined it. Empty if the PTX has no line information.
  std::vector<SourceLine> lines;
  /// How the instruction writes. Used only for a store or an atomic.
  WriteForm form = WriteForm::store;
};

/// A variable whose bounds are checked.
struct WatchedVariable {
  std::string symbol;
  StateSpace space = StateSpace::global;
  /// In bytes, or 0 for dynamic shared memory.
  std::size_t size = 0;
};

/// An instruction that may access memory, but that the instrumenter cannot check.
struct Gap {
  /// The opcode with its modifiers.
  std::string opcode;
  std::vector<SourceLine> lines;
};

/// Sites and variables are numbered in the order in which the kernel reaches them. Kernels with the
/// same code hash therefore get the same numbers, wherever their source lies.
struct InstrumentedPtx {
  /// A complete module, with only the code that the kernel reaches and the worker's helper kernels.
  std::string ptx;
  std::vector<Site> sites;
  std::vector<WatchedVariable> variables;
  std::vector<Gap> gaps;
  /// The kernel may validly use global addresses outside all buffers and variables.
  bool has_other_memory = false;
  /// The kernel may recurse, so ptxas may be unable to tell how much stack it needs.
  bool may_recurse = false;
  WriteOrdering ordering;
};

/// `log_writes` checks accesses too. Both purposes give the same sites and variables.
enum class Purpose { check_accesses, log_writes };

/// Up to this many registers per thread never limit a multiprocessor's occupancy.
inline constexpr int fewest_registers = 32;

/// Rewrites a kernel's PTX to call a hook before each memory access, barrier and trap. ptxas will
/// spill what does not fit in `registers`. Throws Error if the module has no such kernel, or if its
/// line information is malformed.
InstrumentedPtx instrument(const ptx::Module& module, std::string_view kernel,
                           Purpose purpose = Purpose::check_accesses,
                           int registers = fewest_registers);

}  // namespace warpdiff::detail::device::instrumentation
