#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include <warpdiff/finding.hpp>

#include "core/ptx/module.hpp"
#include "device/instrument/write_trace.hpp"

namespace warpdiff::detail::instrumentation {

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
  /// Of all lanes. The address must be a multiple of it.
  std::size_t bytes = 0;
  /// Up to the last lane that the program uses: nvcc may widen a load past the end of an array.
  std::size_t used_bytes = 0;
  /// Unless it is a load.
  WriteForm form = WriteForm::store;
  /// Of a store or a sum: the operand that it writes or adds, and modifiers that let `st` take it.
  std::string_view value;
  std::string value_type;
};

/// An asynchronous copy from global to shared memory, of sizes that are constants.
struct CopyInstruction {
  /// It uses no bytes if the copy only fills with zeros.
  MemoryInstruction source;
  MemoryInstruction destination;
};

struct BarrierInstruction {
  /// Every thread of the block waits at it.
  bool is_for_whole_block = false;
};

/// A trap, or the report of a failed assert.
struct AbortInstruction {};
/// It takes an address, in a way that the instrumented kernel does not know.
struct UnknownInstruction {};

/// The first alternative is for an instruction that is of no concern to the instrumented kernel.
using Effect = std::variant<std::monostate, MemoryInstruction, CopyInstruction, BarrierInstruction,
                            AbortInstruction, UnknownInstruction>;

/// Tells what the instructions of one function do.
class Decoder {
 public:
  explicit Decoder(const ptx::Function& function);

  [[nodiscard]] Effect decode(const ptx::Statement& instruction) const;

 private:
  [[nodiscard]] Effect decode_access(const ptx::Statement& instruction, Operation operation) const;
  [[nodiscard]] std::size_t used_lanes(const ptx::Operand& destination) const;

  /// How often each word stands in an operand.
  std::unordered_map<std::string_view, std::size_t> mentions_;
};

/// Adds what an instruction may do to order threads, unless it is a barrier for the whole block.
void note_ordering(const ptx::Statement& instruction, WriteOrdering& ordering);

}  // namespace warpdiff::detail::instrumentation
