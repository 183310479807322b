#include <warpdiff/report.hpp>

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/model/report_data.hpp"
#include "harness/report/json.hpp"
#include "harness/report/renderers.hpp"

namespace warpdiff {

Report::Report(detail::ReportData data) {
  std::ranges::stable_sort(data.findings, {}, &Finding::severity);
  data_ = std::make_shared<const detail::ReportData>(std::move(data));
}

bool Report::clean() const {
  return verdict() == Verdict::clean;
}

Verdict Report::verdict() const {
  return detail::verdict_of(data_->findings);
}

bool Report::has(Kind kind) const {
  return std::ranges::any_of(data_->findings, [kind](const Finding& finding) {
    return finding.kind == kind ||
           std::ranges::count(finding.consequences, kind, &Consequence::kind) > 0;
  });
}

const std::vector<Finding>& Report::findings() const {
  return data_->findings;
}

const std::vector<LaunchInfo>& Report::launches() const {
  return data_->launches;
}

std::string Report::text() const {
  return detail::render_text(*data_, "");
}

std::string Report::json() const {
  return detail::render_json(*data_);
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  return stream << detail::render_text(report.detail_data(), "", detail::colour_for(stream));
}

}  // namespace warpdiff
