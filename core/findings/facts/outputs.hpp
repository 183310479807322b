#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/facts/gpu.hpp"
#include "core/findings/kinds.hpp"
#include "core/model/index_set.hpp"

// Facts about the values that a launch left in memory, and about why two results differ.

namespace warpdiff::detail::inline core::fact {

/// One scalar in memory, such as `out[3].w`.
struct ScalarName {
  std::string memory;
  std::uint64_t element = 0;
  std::string member;
  bool is_shared = false;
};

/// A scalar's value in two results. If either result is the emulator's, it is `first`.
struct ValuePair {
  ScalarName scalar;
  std::string first;
  std::string second;
};

/// The emulator's result differs from another result. That is the GPU's, unless `cause` is
/// Cause::host_branch or Cause::reference, or `is_second_opinion` is set.
struct OutputMismatch {
  Cause cause{};
  /// A harmless mismatch gets no help.
  bool is_harmless = false;
  WhichGpu gpu;
  std::uint64_t differing_elements = 0;
  std::uint64_t elements = 0;
  ValuePair first;
  /// Absent if the first difference is also the worst.
  std::optional<ValuePair> worst;
  /// The two results are the source executor's and the PTX executor's.
  bool is_second_opinion = false;

  [[nodiscard]] Words words() const;
};

/// g++'s code and nvcc's behave differently, in a kernel whose order of evaluation is open.
struct EvaluationOrder {
  SourcePlace place;
  /// What went wrong in g++'s code. Empty if only its results differ.
  std::string in_source;

  [[nodiscard]] Words words() const;
};

struct GpuRunsDisagree {
  int runs = 0;
  ValuePair first;

  [[nodiscard]] Words words() const;
};

struct MismatchDetail {
  enum class What {
    reads_clock,
    depends_on_atomic_order,
    moves_under_other_rounding,
    unmoved_by_other_rounding,
    gpu_equals_ptx,
    built_with_fast_math,
    host_branches_do_not_synchronise,
    reference_agrees_with_gpu,
    reference_agrees_with_emulator,
    reference_agrees_with_neither,
    /// The host reference computed `number` for `scalar`, whose type cannot hold it.
    reference_overflows,
    /// No thread of the emulator wrote `scalar`.
    no_emulated_writer,
    // The reasons why a difference that rounding explains is still an error.
    changes_integer,
    not_finite,
    flushes_to_zero,
    /// The difference exceeds the fraction `number` of the largest value in `scalar.memory`.
    too_large,
  };

  What what{};
  ScalarName scalar;
  double number = 0;

  [[nodiscard]] Words words() const;
};

/// What became of a mismatch when the GPU ran another build of the kernel.
struct ExperimentResult {
  enum class Effect { ended, remains, not_run, not_completed };

  /// Variant::change of that build.
  std::string variant;
  Effect effect{};
  /// For `not_run`, the device layer's or nvcc's explanation.
  std::string reason;

  [[nodiscard]] Words words() const;
};

/// A rerun on the CPU, with one source of rounding changed, that ended all or part of a mismatch.
struct RoundingRerun {
  /// Cause::fma_contraction, Cause::flush_to_zero or Cause::math_library.
  Cause cause{};
  /// The mismatch is between the PTX run and the GPU, and not between the source and the PTX.
  bool is_against_gpu = false;
  /// Absent if the rerun ended the whole mismatch.
  std::optional<std::uint64_t> ended_elements;

  [[nodiscard]] Words words() const;
};

/// The threads that wrote one scalar on the GPU, grouped by instruction.
struct GpuWriters {
  struct Site {
    Access lowest;
    /// Absent if only one thread wrote here.
    std::optional<Access> highest;
    std::uint64_t writes = 0;
  };

  ScalarName scalar;
  std::vector<Site> sites;

  [[nodiscard]] Words words() const;
};

struct WrittenByOneSide {
  bool is_gpu = false;
  std::uint64_t elements = 0;
  ScalarName first;
  Access writer;

  [[nodiscard]] Words words() const;
};

struct WriteLogTruncated {
  std::uint64_t elements = 0;
  ScalarName first;

  [[nodiscard]] Words words() const;
};

/// Several threads wrote the same elements on the GPU, with nothing to order their writes.
struct UnorderedGpuWrites {
  std::uint64_t elements = 0;
  ScalarName first;
  Access one;
  Access other;

  [[nodiscard]] Words words() const;
};

/// The first write at which a thread's run on the GPU differs from its run in the emulator.
struct FirstDivergentWrite {
  struct Side {
    /// Empty for an update whose value is not known.
    std::string value;
    SourcePlace place;
  };

  Access thread;
  ScalarName scalar;
  bool is_atomic = false;
  /// Each is absent if that side did not make the write.
  std::optional<Side> on_gpu;
  std::optional<Side> emulated;

  [[nodiscard]] Words words() const;
};

/// Atomics added different terms to one float on the two sides.
struct WrongAtomicSum {
  struct Side {
    std::uint64_t terms = 0;
    double sum = 0;
  };

  WhichGpu gpu;
  ScalarName scalar;
  Side on_gpu;
  Side emulated;

  [[nodiscard]] Words words() const;
};

/// Why the kernel's host branches gave no result to compare.
struct NoHostBranchResult {
  enum class Why {
    variable_changed,
    uses_addresses,
    too_much_memory,
    may_wait,
    crashed,
    timed_out
  };

  Why why{};
  std::string variable;

  [[nodiscard]] Words words() const;
  [[nodiscard]] std::string subject() const {
    return std::to_string(static_cast<int>(why)) + variable;
  }
};

struct UnwrittenOutput {
  std::string memory;
  std::uint64_t unwritten_elements = 0;
  std::uint64_t elements = 0;
  std::vector<ElementRange> first_ranges;
  bool has_more_ranges = false;

  [[nodiscard]] Words words() const;
};

/// One more block along an axis would write all of an output that the launch left unwritten.
struct GridTooSmall {
  char axis = 'x';
  unsigned blocks = 0;

  [[nodiscard]] Words words() const;
};

/// What changed when the launch was run again with other values in place of an undefined one.
struct UndefinedValueEffect {
  enum class Changes {
    nothing,
    /// It is an unset part of a struct, which nvcc's code at most copies.
    nothing_computed,
    ending,
    output,
    addresses,
    printing,
    /// nvcc's code branches on it, or computes an address or a result from it.
    is_used,
  };

  [[nodiscard]] bool matters() const { return changes > Changes::nothing_computed; }

  Changes changes{};
  /// For `output`, the first element that changed.
  ScalarName element;

  [[nodiscard]] Words words() const;
};

}  // namespace warpdiff::detail::inline core::fact
