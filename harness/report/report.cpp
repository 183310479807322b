#include <warpdiff/report.hpp>

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/findings/report_data.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff {

Report::Report(detail::ReportData data) {
  std::ranges::stable_sort(data.findings, {}, &detail::Diagnostic::severity);
  auto findings = std::make_shared<std::vector<Finding>>();
  std::ranges::transform(data.findings, std::back_inserter(*findings), detail::render);
  findings_ = std::move(findings);
  data_ = std::make_shared<const detail::ReportData>(std::move(data));
}

bool Report::clean() const {
  return verdict() == Verdict::clean;
}

Verdict Report::verdict() const {
  return detail::verdict_of(data_->findings);
}

bool Report::has(Kind kind) const {
  return std::ranges::any_of(
      data_->findings, [kind](const detail::Diagnostic& finding) { return finding.has(kind); });
}

const std::vector<Finding>& Report::findings() const {
  return *findings_;
}

const std::vector<LaunchInfo>& Report::launches() const {
  return data_->launches;
}

std::string Report::text() const {
  return detail::harness::render_text(*data_, "");
}

std::string Report::json() const {
  return detail::harness::render_json(*data_);
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  return stream << detail::harness::render_text(report.detail_data(), "",
                                                detail::harness::colour_for(stream));
}

}  // namespace warpdiff
