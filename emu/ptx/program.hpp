#pragma once

// A PTX function after decoding: a list of instructions, each of which is a step (a C++ function
// that runs it for the active lanes of a warp) and the places of its operands.

#include <any>
#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/ptx/source_lines.hpp"
#include "emu/engine/thread.hpp"
#include "emu/ptx/arithmetic/arithmetic.hpp"

namespace warpdiff::detail::emu {

class PtxWarp;
struct PtxInstruction;

/// One register of a warp, with a value for each lane.
template <class Word>
struct alignas(64) Lanes : std::array<Word, warp_size> {};

/// Where an operand lies. Registers of 64 bits and narrower ones have separate files, so a lane's
/// values never overlap another lane's, even when the two lanes are in different functions.
struct Slot {
  enum File : std::uint8_t { narrow, wide, narrow_constant, wide_constant };

  File file = narrow;
  /// Counts from the function's first register in that file.
  std::uint32_t index = 0;

  [[nodiscard]] bool is_wide() const { return file == wide || file == wide_constant; }
  [[nodiscard]] bool is_register() const { return file == narrow || file == wide; }
  bool operator==(const Slot&) const = default;
};

using Step = void (*)(PtxWarp&, const PtxInstruction&);

/// What a load, store or atomic instruction says about its access.
struct AccessForm {
  enum class Space : std::uint8_t { generic, shared, local };

  Space space = Space::generic;
  ValueType element;
  std::uint8_t elements = 1;
  bool is_volatile = false;
  bool is_non_coherent = false;
  /// It states the local or the parameter space, which no other thread can see.
  bool is_own = false;
  /// Its `bytes` are 0 for a plain or volatile access.
  AtomicForm atomic{};
  AtomicFunction update = nullptr;

  [[nodiscard]] std::size_t element_bytes() const { return element.bits / 8U; }
  [[nodiscard]] std::size_t bytes() const { return element_bytes() * elements; }
};

/// A part of a function's frame in local memory.
struct FramePart {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

/// The parameters and results of a function, or those that a call gives to one.
struct Signature {
  std::vector<FramePart> parameters;
  std::vector<FramePart> results;
};

struct PtxInstruction {
  /// Where the lanes go next. Only `jump`, `branch` and `end` end a basic block.
  enum class Flow : std::uint8_t { next, branch, jump, end };

  Step step = nullptr;
  /// The results, then the sources.
  std::vector<Slot> operands;
  std::uint8_t result_count = 0;
  /// How many of the last operands are only moved, so that their unset bits are no error.
  std::uint8_t moved_count = 0;
  /// A result is also a source.
  bool is_in_place = false;
  /// False if `location` was set for an earlier access or barrier, which this one merely follows.
  bool has_own_line = true;
  /// Some lane has reached it in a run with RunSettings::notes_coverage. Workers set it atomically.
  mutable bool has_run = false;
  Flow flow = Flow::next;
  /// For a jump or branch: the index of the instruction that it leads to.
  std::uint32_t target = 0;
  /// A number whose meaning depends on the step, such as an address's offset.
  std::int64_t immediate = 0;
  /// Data whose type depends on the step. The decoded function or its module owns it.
  const void* detail = nullptr;
  AccessForm access;
  /// Null if the PTX has no line information.
  const ptx::SourceLocation* location = nullptr;
  const ptx::Function* function = nullptr;

  [[nodiscard]] Slot source(std::size_t index) const { return operands[result_count + index]; }
  [[nodiscard]] std::size_t source_count() const { return operands.size() - result_count; }
  template <class T>
  [[nodiscard]] const T& detail_as() const {
    return *static_cast<const T*>(detail);
  }
  /// In this executor, a code address is the address of an PtxInstruction.
  [[nodiscard]] CodeAddress site() const { return address_of(this); }
};

struct DecodedFunction {
  /// In an order in which lanes that have diverged meet again, if the earliest always runs first.
  std::vector<PtxInstruction> code;
  /// How many registers of the narrow and of the wide file it needs.
  std::array<std::uint32_t, 2> register_counts{};
  /// The registers that some path reads before it writes them, each with the index of the first
  /// instruction that reads it. They start as 0, and unset.
  std::vector<std::pair<Slot, std::uint32_t>> unset_at_entry;
  std::vector<Lanes<std::uint32_t>> narrow_constants;
  std::vector<Lanes<std::uint64_t>> wide_constants;

  /// The frame in local memory holds .local variables, and the .param variables of calls.
  std::uint32_t frame_bytes = 0;
  std::uint32_t frame_alignment = 1;
  /// The part of `frame_bytes` that a GPU also keeps on its stack.
  std::uint32_t local_bytes = 0;
  bool makes_calls = false;
  /// A kernel's parameters lie in the launch's parameter block instead of the frame.
  Signature signature;

  /// The storage for the instructions' `detail` and `location`.
  std::deque<Computation> computations;
  std::deque<std::any> details;
  std::optional<ptx::LineTracker> lines;
};

}  // namespace warpdiff::detail::emu
