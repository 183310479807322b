#pragma once

#include <optional>
#include <string>

#include "core/model/layout.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// What a buffer's host reference says that a launch should leave in it.
struct Expected {
  Contents bytes;
  /// Of the first number that is too large for the buffer's type. `bytes` has the largest there is.
  std::optional<std::string> overflow;
};

/// Calls the reference. Elements that a partial buffer has no values for are as in `result`.
/// Throws Error if it does not give one value for each element.
Expected expected_of(const Region& buffer, const RegionUse& use, const Contents& result,
                     const Contents& defined);

}  // namespace warpdiff::detail
