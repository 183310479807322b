#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>
#include <warpdiff/launch.hpp>

namespace warpdiff {

namespace detail {
inline namespace core {
struct ReportData;
}  // namespace core
}  // namespace detail

/// A launch that a report covers.
struct LaunchInfo {
  std::string kernel;
  Launch shape;
};

/// What warpdiff found. Cheap to copy, and independent of the harness that made it.
class [[nodiscard]] Report {
 public:
  explicit Report(detail::ReportData data);

  /// True only if everything was checked and nothing is an error.
  [[nodiscard]] bool clean() const;
  [[nodiscard]] Verdict verdict() const;
  /// Whether any finding, of any severity, is of this kind or has it as a consequence.
  [[nodiscard]] bool has(Kind kind) const;
  /// Errors first, then warnings, then notes.
  [[nodiscard]] const std::vector<Finding>& findings() const;
  [[nodiscard]] const std::vector<LaunchInfo>& launches() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;

  /// Not part of the stable interface.
  [[nodiscard]] const detail::ReportData& detail_data() const { return *data_; }

 private:
  std::shared_ptr<const detail::ReportData> data_;
  std::shared_ptr<const std::vector<Finding>> findings_;
};

/// Writes text(), in colour if the stream is a standard one on a terminal.
std::ostream& operator<<(std::ostream& stream, const Report& report);

}  // namespace warpdiff
