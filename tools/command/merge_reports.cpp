#include <fmt/core.h>

#include <filesystem>

#include "core/os/files.hpp"
#include "harness/report/formats.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail {
namespace {

void save(const std::filesystem::path& path, std::string_view text) {
  // If the folder cannot be made, write_text() fails next and reports the cause.
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  write_text(path, text);
}

}  // namespace

ExitStatus merge_reports(const ReportRequest& request) {
  const TestRun run = read_test_run(request.folder);
  if (!request.html.empty()) {
    save(request.html, render_html(run, request.source_root));
  }
  if (!request.sarif.empty()) {
    save(request.sarif, render_sarif(run, request.source_root));
  }
  if (!request.junit.empty()) {
    save(request.junit, render_junit(run));
  }
  fmt::print("{}", render_summary(run, colour_for(stdout)));
  if (request.check) {
    return status_of(verdict_of(run));
  }
  return run.bad_files.empty() ? ExitStatus::clean : ExitStatus::could_not_run;
}

}  // namespace warpdiff::detail
