#pragma once

#include <chrono>
#include <functional>

#include "harness/explore/trial.hpp"

namespace warpdiff::detail::harness {

using Deadline = std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

struct Shrunk {
  CaseTrial trial;
  /// True if no simpler case fails in the same way, and false if time ran out first.
  bool is_smallest = false;
};

/// Looks for the simplest case that has the same kind of failure.
Shrunk shrink(CaseTrial failing, const std::function<CaseTrial(const Case&)>& run,
              Deadline deadline);

}  // namespace warpdiff::detail::harness
