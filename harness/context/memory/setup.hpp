#pragma once

#include <memory>
#include <string>
#include <vector>

#include <warpdiff/detail/kernel.hpp>

#include "core/model/job.hpp"
#include "emu/engine/device_memory.hpp"
#include "harness/context/harness_state.hpp"

namespace warpdiff::detail {

/// How the harness treats one of a job's regions.
struct RegionUse {
  /// Null for a variable.
  Allocation* allocation = nullptr;
  Rule rule;
  /// An argument points into it, and not to const.
  bool passed_for_writing = false;
  /// Null for a buffer.
  DeviceVariable* variable = nullptr;
};

struct RestoreView {
  void operator()(Allocation* allocation) const;
};

/// Memory that is taken from its host view for a launch. It goes back when the loan ends.
using Loan = std::unique_ptr<Allocation, RestoreView>;

/// A launch, made ready for one build of its kernel.
struct Setup {
  Job job;
  /// One for each of the job's regions.
  std::vector<RegionUse> uses;
  /// Of the kernel's parameters, and of the buffers that they point to.
  std::vector<LayoutConflict> layout_conflicts;
  /// Why the launch cannot be checked, or empty.
  std::string problem;
  std::vector<Loan> loans;
};

/// `kernel` is of `build`, which is of `image`.
Setup set_up(HarnessState& state, const Image& image, const Build& build, const Kernel& kernel,
             const Launch& shape, const KernelCall& call);

/// Makes a launch's result the harness's memory.
void keep_result(HarnessState& state, const Setup& setup, const MemoryResult& result);

}  // namespace warpdiff::detail
