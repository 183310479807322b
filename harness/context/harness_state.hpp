#pragma once

#include <map>
#include <vector>

#include <warpdiff/options.hpp>

#include "harness/context/memory/device_variables.hpp"
#include "harness/pipeline/suppressions.hpp"

namespace warpdiff::detail::harness {

/// What a Harness keeps from one launch to the next.
struct HarnessState {
  HarnessId id = 0;
  Options options;
  std::vector<Suppression> suppressions;
  /// This harness's own values of the device variables that it has used.
  std::map<const DeviceVariable*, Contents> variables;
};

/// Throws Error for an option that is out of range, or a suppressions file that is not valid.
HarnessState new_state(Options options);

}  // namespace warpdiff::detail::harness
