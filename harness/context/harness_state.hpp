#pragma once

#include <map>
#include <vector>

#include <warpdiff/options.hpp>

#include "harness/context/memory/allocation.hpp"
#include "harness/context/memory/device_variables.hpp"
#include "harness/pipeline/suppressions.hpp"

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
