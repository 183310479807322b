#pragma once

#include <cstdint>
#include <optional>

#include "device/gpu.hpp"
#include "device/instrument/control_block.hpp"
#include "device/instrument/instrument.hpp"
#include "device/instrument/write_trace.hpp"

namespace warpdiff::detail::device {

/// A copy of a kernel that checks its own accesses on the GPU, and can add random delays or log its
/// writes (see docs/reference/gpu.md). A Gpu runs it as an ordinary job with one more variable,
/// the control block.
class InstrumentedKernel {
 public:
  /// Which threads are delayed together. Each value is a ControlHeader::delay_mask.
  enum class Delays : std::uint64_t {
    none = 0,
    by_thread = UINT64_MAX,
    by_warp = UINT64_MAX << 5,
    by_block = UINT64_MAX << instrumentation::thread_bits,
  };

  struct Plan {
    Delays delays = Delays::none;
    /// Seeds the delays, and the byte that fills shared memory in a run with delays.
    std::uint64_t seed = 0;
    /// The original kernel faulted, so also stop threads at addresses outside all known memory.
    bool after_fault = false;
    /// If the kernel logs writes, the address of the job's buffer that holds the log.
    Address log = 0;
    double timeout = 0;
  };

  struct Run {
    /// The job's regions afterwards. Absent if the run did not complete.
    std::optional<Memory> result;
    /// The run began, and ended in a fault.
    bool faulted = false;
    /// Why there is no result, as a phrase.
    std::string failure;
    std::vector<Stop> stops;
  };

  /// `module` is the build's PTX. Throws Error if the kernel cannot be instrumented.
  InstrumentedKernel(const ptx::Module& module, const Build& build, const Kernel& kernel,
                     instrumentation::Purpose purpose);

  [[nodiscard]] const instrumentation::InstrumentedPtx& code() const { return code_; }
  /// The job must be a launch of this kernel.
  Run run(Gpu& gpu, const Job& job, const Plan& plan) const;

 private:
  instrumentation::InstrumentedPtx code_;
  std::size_t stack_bytes_;
  Build build_;
  Variable control_;
};

/// Runs a kernel that was instrumented for Purpose::log_writes. Returns nothing if the run failed,
/// or if the kernel has writes that cannot be logged.
std::optional<WriteTrace> log_writes(const InstrumentedKernel& kernel, Gpu& gpu, const Job& job,
                                     const WriteFilter& filter, double timeout);

}  // namespace warpdiff::detail::device
