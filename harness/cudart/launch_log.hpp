#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/findings/report_data.hpp"

namespace warpdiff::detail {

/// What two messages of one bug have in common. The digits in a name, such as `app.cu:12`, stay.
std::string without_numbers(const std::string& text);

/// Makes one report of many launches and calls. What recurs at the same lines is one finding, so
/// the number of findings is bounded by the source, however long the program runs.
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
  struct Group {
    /// Into the report's findings.
    std::size_t index = 0;
    std::uint64_t repeats = 0;
    /// Of the last repeat.
    std::size_t launch = 0;
  };

  void add_to_group(const std::string& key, Diagnostic finding);

  ReportData report_;
  std::map<std::string, Group> groups_;
  /// The launches that were run with no GPU beside them, and why the first was.
  std::uint64_t uncompared_ = 0;
  std::string absence_;
};

}  // namespace warpdiff::detail
