#pragma once

#include <memory>
#include <string>
#include <vector>

#include <warpdiff/detail/kernel.hpp>

#include "core/model/job.hpp"
#include "emu/engine/device_memory.hpp"
#include "harness/context/harness_state.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// Where one of a job's regions lives between launches.
struct RegionOwner {
  /// Null for a variable.
  Allocation* allocation = nullptr;
  /// See RegionUse::passed_for_writing.
  bool passed_for_writing = false;
  /// Null for a buffer.
  DeviceVariable* variable = nullptr;
};

struct RestoreView {
  void operator()(Allocation* allocation) const;
};

/// Memory that is taken from its host view for a launch. It goes back when the loan ends.
using Loan = std::unique_ptr<Allocation, RestoreView>;

/// A Setup, with what it takes to put the launch's result back.
struct Snapshot : Setup {
  /// One for each of the job's regions.
  std::vector<RegionOwner> owners;
  std::vector<Loan> loans;
};

/// `kernel` is of `build`, which is of `image`.
Snapshot set_up(HarnessState& state, const Image& image, const Build& build, const Kernel& kernel,
                const Launch& shape, const KernelCall& call);

/// Makes a launch's result the harness's memory.
void keep_result(HarnessState& state, const Snapshot& setup, const MemoryResult& result);

}  // namespace warpdiff::detail
