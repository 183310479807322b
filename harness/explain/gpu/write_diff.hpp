#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "device/instrument/write_trace.hpp"
#include "emu/emulator.hpp"
#include "harness/explain/gpu/write_probe.hpp"
#include "harness/pipeline/gpu_side.hpp"

namespace warpdiff::detail {

/// Holds the GPU's writes against the emulator's. A live GPU is asked for its log, and what that
/// shows joins the outcome and its recording. A recorded one can give only that.
class WriteDiff {
 public:
  struct WrongSum {
    ExactSum on_gpu;
    ExactSum emulated;
  };

  WriteDiff(const GpuSide& gpu_side, GpuOutcome& outcome, const Emulator& emulator,
            const Emulation& checked)
      : gpu_side_(gpu_side),
        job_(gpu_side.setup().job),
        outcome_(outcome),
        emulator_(emulator),
        checked_(checked) {}

  /// For the first byte of a scalar in which the two results differ.
  std::optional<WriteComparison> log_for(const WatchedByte& byte);
  std::optional<WriteConflict> conflict_in(std::size_t region);
  /// The first float of the region to which the GPU's atomics add other terms than the emulator's
  /// do, in any order and under any rounding.
  std::optional<WrongSum> wrong_sum_in(std::size_t region);

  /// The emulator's side of a divergent write, if it has one.
  [[nodiscard]] std::optional<Access> emulated_write(const DivergentWrite& divergence) const;

 private:
  struct Traces {
    WriteFilter filter;
    std::vector<Write> emulated;
    std::vector<Write> on_gpu;
  };

  [[nodiscard]] bool can_ask() const;
  [[nodiscard]] WriteProbe probe_for(const WriteFilter& filter) const;
  [[nodiscard]] WriteTrace emulate(const WriteFilter& filter, Variation variation = {}) const;
  /// With the first of the filters whose writes fit in both logs.
  [[nodiscard]] std::optional<Traces> trace_both(const std::vector<WriteFilter>& filters) const;
  [[nodiscard]] std::vector<WriteFilter> windows_from(const WatchedByte& byte) const;
  [[nodiscard]] std::optional<WriteComparison> survey(const WatchedByte& byte) const;
  void follow(const GpuThread& thread, WriteComparison& log) const;
  [[nodiscard]] std::optional<ExactSum> find_wrong_sum(std::size_t region) const;

  const GpuSide& gpu_side_;
  const Job& job_;
  GpuOutcome& outcome_;
  const Emulator& emulator_;
  const Emulation& checked_;
};

}  // namespace warpdiff::detail
