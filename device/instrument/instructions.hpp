#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include <warpdiff/finding.hpp>

#include "core/ptx/module.hpp"
#include "device/instrument/write_trace.hpp"

namespace warpdiff::detail::device::instrumentation {

enum class StateSpace { generic, global, shared, local, constant };

/// A load, store, atomic or reduction.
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
  /// The bytes up to the last vector lane that is used: nvcc may widen a load past an array's end.
  std::size_t used_bytes = 0;
  /// Unused for a load.
  WriteForm form = WriteForm::store;
  /// For a store or a float addition: the operand written or added, and its type for an `st`.
  std::string_view value;
  std::string value_type;
};

/// A cp.async from global to shared memory, with constant sizes.
struct CopyInstruction {
  /// The source's `used_bytes` is 0 if the copy only fills with zeros.
  MemoryInstruction source;
  MemoryInstruction destination;
};

struct BarrierInstruction {
  /// Every thread of the block waits at the barrier.
  bool is_for_whole_block = false;
};

/// A trap, or the report of a failed assert.
struct AbortInstruction {};
/// An instruction that takes an address in a way that the instrumenter does not understand.
struct UnknownInstruction {};

/// What an instruction does. std::monostate means that the instruction needs no hook.
using Effect = std::variant<std::monostate, MemoryInstruction, CopyInstruction, BarrierInstruction,
                            AbortInstruction, UnknownInstruction>;

/// Classifies the instructions of one function by their Effect.
class Decoder {
 public:
  explicit Decoder(const ptx::Function& function);

  [[nodiscard]] Effect decode(const ptx::Statement& instruction) const;

 private:
  [[nodiscard]] Effect decode_access(const ptx::Statement& instruction, Operation operation) const;
  [[nodiscard]] std::size_t used_lanes(const ptx::Operand& destination) const;

  /// How often each name appears in the function's operands.
  std::unordered_map<std::string_view, std::size_t> mentions_;
};

/// Updates `ordering` if the instruction can order threads other than as a whole-block barrier.
void note_ordering(const ptx::Statement& instruction, WriteOrdering& ordering);

}  // namespace warpdiff::detail::device::instrumentation
