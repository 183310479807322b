#pragma once

#include <cstdint>
#include <optional>

#include "harness/explore/trial.hpp"

namespace warpdiff::detail {

/// What the cases of an exploration have come to so far.
class Tally {
 public:
  explicit Tally(const Options& options);

  void add(CaseTrial trial);

  /// A case that was idle, and failed in no way, is not counted.
  [[nodiscard]] std::uint64_t cases() const { return cases_; }
  /// The gravest failure: the first bug, else the first case that was not checked.
  [[nodiscard]] std::optional<CaseTrial>& failure() { return failure_; }
  /// Going on would add nothing, or take too long: there is a bug, or a launch timed out.
  [[nodiscard]] bool is_settled() const { return is_settled_; }
  /// For the cases that passed: all their launches, and each of their warnings and notes once.
  [[nodiscard]] ReportData passes() const;

 private:
  void add_pass(CaseTrial trial);

  ReportData passes_;
  std::optional<CaseTrial> failure_;
  std::uint64_t cases_ = 0;
  std::uint64_t compared_with_gpu_ = 0;
  bool is_settled_ = false;
};

}  // namespace warpdiff::detail
