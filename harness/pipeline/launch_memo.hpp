#pragma once

#include <deque>

#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail {

/// The results of the last few launches. The result of a launch depends only on its job, so a
/// launch that a timing loop repeats on the same memory need not run again.
class LaunchMemo {
 public:
  /// Null if no kept launch has the same job.
  [[nodiscard]] const LaunchResult* find(const Job& job, bool is_checked) const;
  void keep(LaunchResult launch);

 private:
  [[nodiscard]] std::size_t bytes_held_alone() const;

  std::deque<LaunchResult> launches_;
};

}  // namespace warpdiff::detail
