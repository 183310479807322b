#pragma once

#include <string>
#include <string_view>

#include "core/findings/report_data.hpp"
#include "harness/report/test_record.hpp"

// docs/reports.md describes the members.

namespace warpdiff::detail {

/// Rises when a member is removed or changes its meaning, but not when one is added.
inline constexpr int schema_version = 1;

/// One object, in ASCII.
std::string render_json(const ReportData& data);
/// That of its report, with further members.
std::string render_json(const TestRecord& record);

/// Takes either form. Throws Error with a phrase that says why the text is no report.
TestRecord parse_record(std::string_view text);

}  // namespace warpdiff::detail
