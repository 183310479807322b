#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/findings/report_data.hpp"
#include "harness/context/launch.hpp"

namespace warpdiff::detail::harness {

/// Merges the findings of many launches and calls into one report. A finding that recurs is kept
/// once and counted, so the report stays small however long the program runs.
class LaunchLog {
 public:
  explicit LaunchLog(ReportData blank) : report_(std::move(blank)) {}

  /// Adds the report of one launch.
  void add(ReportData launch);
  /// Adds a finding about host code.
  void add(Diagnostic finding);
  void count_suppressed() { ++report_.suppressed; }

  [[nodiscard]] std::size_t launch_count() const { return report_.launches.size(); }
  [[nodiscard]] std::size_t finding_count() const { return report_.findings.size(); }
  [[nodiscard]] ReportData report() const;

 private:
  /// A finding's key, and how many earlier findings of the same launch had that key.
  using GroupKey = std::pair<FindingKey, int>;

  struct Group {
    /// An index into the report's findings.
    std::size_t index = 0;
    std::uint64_t repeats = 0;
    std::size_t last_launch = 0;
  };

  void add_to_group(const GroupKey& key, Diagnostic finding);

  ReportData report_;
  std::map<GroupKey, Group> groups_;
  std::uint64_t launches_without_gpu_ = 0;
  /// Why the first launch without a GPU had none.
  std::string absence_;
};

/// Tracks the buffers that a launch left partly unwritten. Host code may fill an output with
/// several launches, so the warning about such a buffer stands only if nothing writes the rest
/// later.
class PartialOutputs {
 public:
  /// Call this after every launch.
  void track(const AppliedLaunch& launch);
  /// Removes the warnings about buffers that have been filled since.
  void withdraw_filled(std::vector<Diagnostic>& findings, const AllocationTable& allocations) const;

 private:
  struct Output {
    std::string name;
    Address address = 0;
    Layout element;
    /// The buffer's `defined` flags after its last launch, for use once the buffer is freed.
    Contents defined;
  };

  /// The key is Allocation::serial.
  std::map<std::uint64_t, Output> outputs_;
};

}  // namespace warpdiff::detail::harness
