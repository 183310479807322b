#pragma once

#include <map>
#include <vector>

#include <warpdiff/options.hpp>

#include "diff/memory/allocation.hpp"
#include "diff/memory/device_variables.hpp"
#include "diff/suppressions.hpp"

namespace warpdiff::detail {

/// What a Harness keeps from one launch to the next.
struct HarnessState {
  HarnessId id = 0;
  Options options;
  std::vector<Suppression> suppressions;
  /// The __device__ variables that its launches have used. Each harness starts with fresh ones.
  std::map<const DeviceVariable*, Contents> variables;
};

/// Throws Error for an option that is out of range, or a suppressions file that is not valid.
HarnessState new_state(Options options);

}  // namespace warpdiff::detail
