#pragma once

#include <filesystem>
#include <string>

#include "core/findings/report_data.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/test_run.hpp"

// docs/reports.md describes each format. Source paths are given as SourcePaths(root) has them.

namespace warpdiff::detail {

/// Whole lines. `test_name` is the GoogleTest test to name in the replay command, or empty.
std::string render_text(const ReportData& data, const std::string& test_name,
                        Colour colour = Colour::off);
std::string render_text(const TestRecord& record);
/// For a terminal: a line for each finding and each file that was not read, then the verdict.
std::string render_summary(const TestRun& run, Colour colour);

std::string render_junit(const TestRun& run);
std::string render_sarif(const TestRun& run, const std::filesystem::path& root);
std::string render_html(const TestRun& run, const std::filesystem::path& root);

}  // namespace warpdiff::detail
