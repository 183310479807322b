#pragma once

#include <cstdio>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>

#include "core/findings/report_data.hpp"
#include "harness/report/test_record.hpp"

// The formats of a report, which docs/reference/reports.md describes. A new format adds its
// function here, its file in formats/, and an option in tools/command. Where a function takes
// `root`, source paths are made relative to it.

namespace warpdiff::detail::harness {

enum class Colour { off, on };

/// On for a terminal, unless NO_COLOR is set or TERM is "dumb".
Colour colour_for(std::FILE* stream);
/// Off unless the stream is std::cout, std::cerr or std::clog and has not been redirected.
Colour colour_for(const std::ostream& stream);

/// The report for a terminal. `test_name` is the GoogleTest test to name in the replay command, or
/// empty.
std::string render_text(const ReportData& data, const std::string& test_name,
                        Colour colour = Colour::off);
std::string render_text(const TestRecord& record, Colour colour = Colour::off);
/// The line that tells of a finding while its program is still running.
std::string render_news(const Diagnostic& finding);
/// For a terminal: a line for each finding and each file that was not read, then the verdict.
std::string render_summary(const TestRun& run, Colour colour);

/// Makes the paths of source files relative to their repository.
class SourcePaths {
 public:
  /// If `root` is empty, each path is made relative to the first of these folders that holds it:
  /// the git work tree of the current folder, the git work tree of the file, and the current
  /// folder.
  explicit SourcePaths(const std::filesystem::path& root);

  /// Absolute for a file that lies outside the root.
  const std::filesystem::path& operator()(const std::string& file);

 private:
  [[nodiscard]] std::filesystem::path resolve(const std::filesystem::path& file) const;

  std::filesystem::path root_;
  std::map<std::string, std::filesystem::path> known_;
};

std::string render_junit(const TestRun& run);
std::string render_sarif(const TestRun& run, const std::filesystem::path& root);
std::string render_html(const TestRun& run, const std::filesystem::path& root);

/// The JSON format's version. It rises when a member is removed or changes its meaning, but not
/// when a member is added.
inline constexpr int schema_version = 1;

/// One JSON object, in ASCII.
std::string render_json(const ReportData& data);
/// The JSON object of the record's report, with further members for the test.
std::string render_json(const TestRecord& record);

/// Reads what either render_json wrote. Throws Error with a phrase that says why the text is not a
/// report.
TestRecord parse_record(std::string_view text);

}  // namespace warpdiff::detail::harness
