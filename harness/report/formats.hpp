#pragma once

#include <cstdio>
#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>
#include "core/findings/report_data.hpp"
#include "harness/report/test_record.hpp"
#include "harness/report/test_run.hpp"

// docs/reports.md describes each format. Source paths are given as SourcePaths(root) has them.

// docs/reports.md describes the members.

namespace warpdiff::detail {

enum class Colour { off, on };

/// On for a terminal, unless NO_COLOR is set or TERM is "dumb".
Colour colour_for(std::FILE* stream);
/// Off for all but the standard streams, and for those once they are redirected.
Colour colour_for(const std::ostream& stream);

/// Whole lines. `test_name` is the GoogleTest test to name in the replay command, or empty.
std::string render_text(const ReportData& data, const std::string& test_name,
                        Colour colour = Colour::off);
std::string render_text(const TestRecord& record);
/// For a terminal: a line for each finding and each file that was not read, then the verdict.
std::string render_summary(const TestRun& run, Colour colour);

std::string render_junit(const TestRun& run);
std::string render_sarif(const TestRun& run, const std::filesystem::path& root);
std::string render_html(const TestRun& run, const std::filesystem::path& root);

/// Rises when a member is removed or changes its meaning, but not when one is added.
inline constexpr int schema_version = 1;

/// One object, in ASCII.
std::string render_json(const ReportData& data);
/// That of its report, with further members.
std::string render_json(const TestRecord& record);

/// Takes either form. Throws Error with a phrase that says why the text is no report.
TestRecord parse_record(std::string_view text);

}  // namespace warpdiff::detail
