#pragma once

#include <optional>
#include <vector>

#include <warpdiff/compare.hpp>

#include "core/findings/fact.hpp"
#include "core/model/job.hpp"

namespace warpdiff::detail {

/// What the test says about one of a job's regions. A variable has the defaults.
struct RegionUse {
  Rule rule;
  /// An argument points into the region, and that pointer is not to const.
  bool passed_for_writing = false;
  /// The test called Buffer::partial, so the kernel need not write every element.
  bool partial = false;
  /// Null if the buffer has no host reference.
  const HostReference* reference = nullptr;
};

/// A launch with a snapshot of its memory, for one build of its kernel.
struct Setup {
  Job job;
  /// One for each of the job's regions.
  std::vector<RegionUse> uses;
  /// Types that g++ and nvcc lay out differently, in the parameters or the buffers they point to.
  std::vector<LayoutConflict> layout_conflicts;
  /// Why the launch cannot be checked, if it cannot.
  std::optional<Fact> problem;
};

}  // namespace warpdiff::detail
