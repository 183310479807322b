#pragma once

#include <optional>

#include "core/findings/facts/outputs.hpp"
#include "device/instrument/write_trace.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {

/// Reruns the emulator, and logs the writes that pass the filter.
device::WriteTrace log_emulated_writes(const Runs& runs, const device::WriteFilter& filter,
                                       emu::Variation variation = {});

/// The emulator's write at a divergence, if the emulator made one.
std::optional<Access> emulated_write_at(const Runs& runs, const device::DivergentWrite& divergence);

/// Logs who wrote what on both sides, and compares the logs. A live GPU is run again to get its
/// log. A recording holds no log, but only the conclusions that were drawn when it was made.
class WriteDiff {
 public:
  WriteDiff(const Runs& runs, const device::GpuOutcome& gpu)
      : runs_(runs), result_(gpu.instrumented) {}

  /// Adds to a mismatch who wrote a byte on the GPU, which writes only one side made, and the first
  /// write at which the two sides diverge.
  void describe(const device::WatchedByte& byte, Diagnostic& mismatch);

  /// The elements of a region that several GPU threads wrote with nothing to order them.
  std::optional<fact::UnorderedGpuWrites> conflict_in(std::size_t region);

  /// Reports the first float of a region to which the GPU's atomics add other terms than the
  /// emulator's do, in any order and under any rounding.
  std::optional<Diagnostic> wrong_sum_in(std::size_t region);

  /// The outcome's instrumented result, with the conclusions that were drawn since.
  [[nodiscard]] const device::InstrumentedResult& result() const { return result_; }

 private:
  const Runs& runs_;
  device::InstrumentedResult result_;
};

}  // namespace warpdiff::detail::harness
