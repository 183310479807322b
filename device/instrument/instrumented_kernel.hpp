#pragma once

#include <cstdint>
#include <optional>

#include "device/gpu.hpp"
#include "device/instrument/instrument.hpp"
#include "device/instrument/write_trace.hpp"

namespace warpdiff::detail {

/// One kernel's instrumented copy. To a Gpu it is a job like any other, with one more variable.
class InstrumentedKernel {
 public:
  /// Which threads are delayed together.
  enum class Delays { none, by_thread, by_warp, by_block };

  struct Plan {
    Delays delays = Delays::none;
    /// For the delays, and for the poison in shared memory that goes with them.
    std::uint64_t seed = 0;
    /// The plain image faulted, so an address that belongs to nothing known is to blame.
    bool after_fault = false;
    /// For an instrumented kernel that logs writes, the one of the job's buffers that takes them.
    Address log = 0;
    double timeout = 0;
  };

  struct Run {
    /// The job's regions afterwards. Absent if the run did not complete.
    std::optional<Memory> result;
    /// The run began, and ended in a fault.
    bool faulted = false;
    /// With no result, why, as a phrase.
    std::string failure;
    std::vector<Stop> stops;
  };

  /// `module` is the build's PTX. Throws Error if it cannot be instrumented.
  InstrumentedKernel(const ptx::Module& module, const Build& build, const Kernel& kernel,
                     instrumentation::Purpose purpose);

  [[nodiscard]] const instrumentation::InstrumentedPtx& code() const { return code_; }
  /// The job must be of this kernel.
  Run run(Gpu& gpu, const Job& job, const Plan& plan) const;

 private:
  [[nodiscard]] Contents make_control_block(const Job& job, const Plan& plan) const;
  [[nodiscard]] std::vector<Stop> read_stops(const Contents& control, const Job& job) const;

  instrumentation::InstrumentedPtx code_;
  std::size_t stack_bytes_;
  Build build_;
  Variable control_;
};

/// Runs an instrumented kernel that logs writes. Gives nothing if the run failed, or if it would
/// miss some.
std::optional<WriteTrace> log_writes(const InstrumentedKernel& kernel, Gpu& gpu, const Job& job,
                                     const WriteFilter& filter, double timeout);

}  // namespace warpdiff::detail
