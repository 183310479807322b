#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace warpdiff {

namespace detail {
inline namespace core {
struct Diagnostic;
}  // namespace core
}  // namespace detail

enum class Kind {
  out_of_bounds,
  misaligned,
  invalid_pointer,
  uninitialized_read,
  data_race,
  barrier_divergence,
  warp_mask,
  deadlock,
  timeout,
  invalid_launch,
  assertion,
  stack_overflow,
  undefined_arithmetic,
  restrict_alias,
  layout_mismatch,
  output_mismatch,
  error_mismatch,
  gpu_nondeterminism,
  unsupported,
  unwritten_output,
  gpu_unavailable,
  unusable_recording,
  invalid_copy,
  invalid_free,
  leak,
  unchecked_error,
  not_checked,
};

enum class Severity { error, warning, note };

enum class Verdict { clean, bug, inconclusive };

/// What a thread was doing at a place that a finding names. A `call` is made by host code, so it
/// has no block or thread.
enum class Operation { read, write, atomic, wait, execute, call };

/// The enumerator's name, which is also how JSON reports spell it.
std::string to_string(Kind kind);
std::string to_string(Severity severity);
std::string to_string(Verdict verdict);
std::string to_string(Operation operation);

std::ostream& operator<<(std::ostream& stream, Kind kind);
std::ostream& operator<<(std::ostream& stream, Severity severity);
std::ostream& operator<<(std::ostream& stream, Verdict verdict);

struct SourcePlace {
  /// If the place is unknown, the file is empty and the line is 0.
  std::string file;
  int line = 0;
  std::string function;
  /// The line's source text, as it was compiled.
  std::string text;
};

/// One thread at one place in the source, and the memory that it touched there, if any.
struct Access {
  Operation operation = Operation::execute;
  SourcePlace place;
  /// The calls that led to `place`, innermost first.
  std::vector<SourcePlace> callers;
  uint3 block{};
  uint3 thread{};
  /// The name of the buffer, variable or array. Empty where there is none.
  std::string memory;
  /// The index into `memory`, which may lie outside it.
  std::optional<std::int64_t> element;
};

/// A lesser symptom of a finding, such as the wrong values that a race gave on the GPU.
struct Consequence {
  Kind kind{};
  std::string message;
};

struct Finding {
  static constexpr std::size_t no_launch = SIZE_MAX;

  Kind kind{};
  Severity severity = Severity::error;
  /// What was shown to be behind the finding, such as "host_branch". Empty where unknown.
  std::string cause;
  std::string message;
  /// Index into Report::launches(), or no_launch.
  std::size_t launch = 0;
  /// How many elements (for races and mismatches) or threads (for all other kinds) the finding
  /// covers.
  std::uint64_t count = 1;
  std::vector<Access> accesses;
  /// Further facts, one sentence each.
  std::vector<std::string> details;
  std::vector<Consequence> consequences;
  /// The usual cure.
  std::string help;
  /// Not part of the stable interface.
  std::shared_ptr<const detail::Diagnostic> detail_diagnostic;
};

}  // namespace warpdiff
