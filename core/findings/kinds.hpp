#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <warpdiff/finding.hpp>

namespace warpdiff::detail::inline core {

/// What was shown to be behind a finding. Finding::cause holds the enumerator's name.
/// The embedded image stores these by number, so a change here needs a new image_version.
enum class Cause {
  none,
  atomic_order,
  clock,
  double_free,
  exception,
  expectation,
  fast_math,
  flush_to_zero,
  fma_contraction,
  host_branch,
  host_dereference,
  /// The finding's last access is the place of the overflow.
  integer_overflow,
  math_library,
  optimization,
  overlap,
  reference,
  rounding,
  uninitialized_pointer,
  /// Experiments looked for the cause and did not find it.
  unknown,
  wrong_direction,
  /// g++'s code and nvcc's compute different results, and neither rounding nor order is the reason.
  compilers,
};

/// Empty for Cause::none.
std::string to_string(Cause cause);
std::optional<Cause> cause_named(std::string_view name);

/// Takes a kind as JSON spells it (data_race) or as the text report does (data-race).
std::optional<Kind> kind_named(std::string name);

/// Whether a finding of this kind, unless it is a note, means that something was not checked.
bool is_inconclusive(Kind kind);

}  // namespace warpdiff::detail::inline core
