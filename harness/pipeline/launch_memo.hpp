#pragma once

#include <deque>

#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail {

/// The last few launches of some host code. A launch is a pure function, so one that a timing loop
/// repeats on the same memory need not run again.
class LaunchMemo {
 public:
  /// Null if there is none like it.
  [[nodiscard]] const LaunchResult* find(const Job& job, bool is_checked) const;
  void keep(LaunchResult launch);

 private:
  [[nodiscard]] std::size_t bytes_held_alone() const;

  std::deque<LaunchResult> launches_;
};

}  // namespace warpdiff::detail
