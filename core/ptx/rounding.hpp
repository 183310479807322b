#pragma once

// Rewrites PTX so that it rounds as another compiler might have made it round. Running the result
// shows whether that choice accounts for a difference.

#include <optional>
#include <string>
#include <string_view>

namespace warpdiff::detail::inline core::ptx {

enum class RoundingChange {
  /// Each `fma` of floats or doubles becomes a `mul` and an `add`, as in g++'s code.
  split_fma,
  /// An `add` or `sub` of a `mul`'s result becomes an `fma` if neither states its rounding. ptxas
  /// may do the same. The two changes differ in which operand they fuse if both are products.
  fuse_first_product,
  fuse_second_product,
  /// Instructions on floats lose their `.ftz`.
  keep_subnormals,
};

/// Nothing if the change applies to no instruction. Throws Error for text that is not PTX.
std::optional<std::string> with_rounding_change(std::string_view source, RoundingChange change);

}  // namespace warpdiff::detail::inline core::ptx
