#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/ptx/module.hpp"
#include "device/instrument/write_trace.hpp"

namespace warpdiff::detail::device::instrumentation {

enum class StateSpace { generic, global, shared, local, constant };

/// The space that a modifier such as `.shared` names, if any.
std::optional<StateSpace> space_named(std::string_view modifier);

/// A load, store, atomic or reduction, or one side of a cp.async.
struct MemoryInstruction {
  Operation operation = Operation::read;
  StateSpace space = StateSpace::generic;
  /// The register or variable in the address; empty if the address is a constant.
  std::string_view base;
  /// What is added to the base, as a constant expression.
  std::string displacement;
  std::size_t lane_bytes = 0;
  /// The size of the whole access. The address must be a multiple of this size.
  std::size_t bytes = 0;
  /// The size without unused lanes at the end, since nvcc may widen a load past an array's end.
  std::size_t used_bytes = 0;
  /// How the instruction writes. Unused for a load.
  WriteForm form = WriteForm::store;
  /// The operand that a store writes or a float atomic adds, and the type to store it with.
  std::string_view value;
  std::string value_type;
};

/// Finds the memory accesses that the instructions of one function make.
class Decoder {
 public:
  using Accesses = std::vector<MemoryInstruction>;

  explicit Decoder(const ptx::Function& function);

  /// A cp.async makes up to two accesses, and most instructions make none. Returns nothing if the
  /// instruction takes an address in a way that the instrumenter does not understand.
  [[nodiscard]] std::optional<Accesses> decode(const ptx::Statement& instruction) const;

 private:
  [[nodiscard]] std::optional<Accesses> decode_access(const ptx::Statement& instruction,
                                                      Operation operation) const;
  [[nodiscard]] std::size_t used_lanes(const ptx::Operand& destination) const;

  /// How often each name appears in the function's operands.
  std::unordered_map<std::string_view, std::size_t> mentions_;
};

/// Whether the instruction uses an mbarrier, starts bulk copies or products, or waits for copies.
bool is_asynchronous_step(const ptx::Statement& instruction);
bool is_barrier(const ptx::Statement& instruction);
/// Whether the barrier is number 0 with no thread count, as __syncthreads is.
bool is_for_whole_block(const ptx::Statement& barrier);
/// Whether the instruction is a trap, or reports a failed assert.
bool aborts(const ptx::Statement& instruction);

/// Records in `ordering` how the instruction can synchronise threads. Ignores __syncthreads.
void note_ordering(const ptx::Statement& instruction, WriteOrdering& ordering);

}  // namespace warpdiff::detail::device::instrumentation
