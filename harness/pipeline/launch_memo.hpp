#pragma once

#include <deque>
#include <optional>
#include <string>

#include "core/findings/report_data.hpp"
#include "core/model/job.hpp"
#include "emu/engine/device_memory.hpp"
#include "harness/pipeline/findings.hpp"

namespace warpdiff::detail {

/// A launch that ran to its end, and all that came of it.
struct PastLaunch {
  Job job;
  bool was_checked = true;
  Findings findings;
  GpuSummary gpu;
  std::optional<int> gpu_error;
  MemoryResult memory;
  std::string printed;
};

/// The last few launches of some host code. A launch is a pure function, so one that a timing loop
/// repeats on the same memory need not run again.
class LaunchMemo {
 public:
  /// Null if there is none like it.
  [[nodiscard]] const PastLaunch* find(const Job& job, bool is_checked) const;
  void keep(PastLaunch launch);

 private:
  [[nodiscard]] std::size_t bytes_held_alone() const;

  std::deque<PastLaunch> launches_;
};

}  // namespace warpdiff::detail
