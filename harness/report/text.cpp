#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <algorithm>
#include <ext/stdio_sync_filebuf.h>
#include <ostream>
#include <string_view>
#include <vector>
#include "core/findings/phrases.hpp"
#include "core/model/options.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The values are ANSI colour codes.
enum class Ink { plain = 39, red = 31, green = 32, yellow = 33, cyan = 36 };

Ink ink_of(Severity severity) {
  if (severity == Severity::note) {
    return Ink::cyan;
  }
  return severity == Severity::error ? Ink::red : Ink::yellow;
}

Ink ink_of(Verdict verdict) {
  if (verdict == Verdict::clean) {
    return Ink::green;
  }
  return verdict == Verdict::bug ? Ink::red : Ink::yellow;
}

/// Every line passes through here, so nothing that a user wrote reaches a terminal unescaped.
class Lines {
 public:
  explicit Lines(Colour colour) : colour_(colour) {}

  void add(std::string_view line) { text_ += printable(line) + '\n'; }
  void add_indented(const std::string& line) { add("  " + line); }

  void add_labelled(Ink ink, const std::string& label, std::string_view rest) {
    text_ += colour_ == Colour::on
                 ? fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(ink), printable(label))
                 : printable(label);
    add(rest);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Colour colour_;
  std::string text_;
};

/// An access, or a call that led to it, in columns.
struct Row {
  std::string operation;
  std::string thread;
  std::string place;
  std::string source;
};

/// The remark "<- tile[3]" after an access's source line. It is left out if the headline has just
/// shown that element.
std::string memory_remark(const Access& access, const Finding& finding) {
  const std::string name = element_of(access);
  const auto message_has = [&](const std::string& words) {
    return finding.message.find(words) != std::string::npos;
  };
  const bool is_named =
      message_has('`' + name + '`') ||
      (access.element &&
       message_has(fmt::format("element {} of `{}`", *access.element, access.memory)));
  return access.memory.empty() || is_named ? "" : "<- " + name;
}

std::vector<Row> rows_of(const Finding& finding) {
  std::vector<Row> rows;
  for (const Access& access : finding.accesses) {
    std::string source = trimmed_source(access.place);
    if (const std::string remark = memory_remark(access, finding); !remark.empty()) {
      source += source.empty() ? remark : "  " + remark;
    }
    rows.push_back({.operation = to_string(access.operation),
                    .thread = performer_of(access),
                    .place = printable(short_place(access.place)),
                    .source = source});
    for (const SourcePlace& caller : access.callers) {
      rows.push_back({.thread = "  called from",
                      .place = printable(short_place(caller)),
                      .source = trimmed_source(caller)});
    }
  }
  return rows;
}

void align_column(std::vector<Row>& rows, std::string Row::*column) {
  std::size_t width = 0;
  for (const Row& row : rows) {
    width = std::max(width, character_count(row.*column));
  }
  for (Row& row : rows) {
    (row.*column).append(width - character_count(row.*column), ' ');
  }
}

void add_accesses(Lines& lines, const Finding& finding) {
  std::vector<Row> rows = rows_of(finding);
  for (const auto column : {&Row::operation, &Row::thread, &Row::place}) {
    align_column(rows, column);
  }
  for (const Row& row : rows) {
    std::string line =
        fmt::format("{}  {}  {}  {}", row.operation, row.thread, row.place, row.source);
    line.erase(line.find_last_not_of(' ') + 1);
    lines.add_indented(line);
  }
}

/// `which` is a prefix for the line that describes the launch, such as "launch 2 of 5: ".
void add_finding(Lines& lines, const Diagnostic& finding, const ReportData& data,
                 const std::string& which) {
  const Finding worded = render(finding);
  lines.add_labelled(ink_of(finding.severity), label_of(finding), ": " + worded.message);
  if (const LaunchInfo* launch = launch_of(finding, data)) {
    lines.add_indented(which + launch_line(*launch));
  }
  add_accesses(lines, worded);
  for (const std::string& line : further_lines(worded)) {
    lines.add_indented(line);
  }
  if (!worded.help.empty()) {
    lines.add_labelled(Ink::cyan, "  help:", " " + worded.help);
  }
  lines.add("");
}

/// What follows a finding's label where the finding gets only one line.
std::string place_and_message(const Diagnostic& finding) {
  const std::string place =
      finding.accesses.empty() ? "" : " at " + short_place(finding.accesses.front().place);
  return place + ": " + render(finding).message;
}

std::string finding_counts(const ReportData& data) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (const auto count = std::ranges::count(data.findings, severity, &Diagnostic::severity)) {
      counts.push_back(counted(count, to_string(severity)));
    }
  }
  if (data.suppressed != 0) {
    counts.push_back(fmt::format("{} suppressed", data.suppressed));
  }
  return counts.empty() ? "" : fmt::format(" ({})", fmt::join(counts, ", "));
}

void add_conclusion(Lines& lines, const ReportData& data, const std::string& test_name) {
  const Verdict verdict = verdict_of(data.findings);
  lines.add_labelled(ink_of(verdict), "verdict: " + to_string(verdict),
                     finding_counts(data) + budget_remark(data.coverage));
  for (const KernelCoverage& kernel : data.coverage) {
    lines.add_indented(coverage_line(kernel));
  }
  lines.add_indented(gpu_line(data.gpu));
  if (data.gpu.source == GpuSource::none && !data.target.empty()) {
    lines.add_indented("checked against the limits of the " + data.target);
  }
  if (const std::string executors = executor_line(data.executors); !executors.empty()) {
    lines.add_indented(executors);
  }
  if (data.exploration) {
    lines.add_indented(exploration_line(*data.exploration));
  }
  if (verdict != Verdict::clean) {
    lines.add_indented("replay: " + replay_command(data, test_name));
  }
  if (const std::string command = cuda_gdb_command(data, test_name); !command.empty()) {
    lines.add_indented("debug on the GPU: " + command);
  }
}

}  // namespace

std::string render_text(const ReportData& data, const std::string& test_name, Colour colour) {
  Lines lines(colour);
  const std::size_t launches = data.launch_count();
  for (const Diagnostic& finding : data.findings) {
    add_finding(lines, finding, data,
                launches > 1 && finding.launch < most_listed_launches
                    ? fmt::format("launch {} of {}: ", finding.launch + 1, launches)
                    : "");
  }
  add_conclusion(lines, data, test_name);
  return lines.text();
}

std::string render_text(const TestRecord& record, Colour colour) {
  Lines lines(colour);
  for (const Diagnostic& finding : record.report.findings) {
    add_finding(lines, finding, record.report, "");
  }
  add_conclusion(lines, record.report, record.test);
  lines.add_indented(coverage_line(record));
  return lines.text();
}

std::string render_news(const Diagnostic& finding) {
  return fmt::format("warpdiff: found {}\n",
                     printable(label_of(finding) + place_and_message(finding)));
}

std::string render_summary(const TestRun& run, Colour colour) {
  Lines lines(colour);
  for (const TestRecord& record : run.records) {
    if (!record.report.findings.empty()) {
      lines.add_labelled(Ink::plain, name_of(record), ": " + to_string(verdict_of(record)));
    }
    for (const Diagnostic& finding : record.report.findings) {
      lines.add_labelled(ink_of(finding.severity), "  " + label_of(finding),
                         place_and_message(finding));
    }
  }
  for (const BadFile& file : run.bad_files) {
    lines.add_labelled(Ink::red, "cannot use", fmt::format(" {}: {}", file.path, file.cause));
  }
  for (const std::string& path : run.other_files) {
    lines.add(fmt::format("left out {}: its name does not end in .json", path));
  }
  const Verdict verdict = verdict_of(run);
  lines.add_labelled(ink_of(verdict), "verdict: " + to_string(verdict),
                     fmt::format(" ({})", tally_line(run)));
  return lines.text();
}

Colour colour_for(std::FILE* stream) {
  const bool is_wanted = environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  return is_wanted && ::isatty(::fileno(stream)) == 1 ? Colour::on : Colour::off;
}

Colour colour_for(const std::ostream& stream) {
  auto* standard = dynamic_cast<__gnu_cxx::stdio_sync_filebuf<char>*>(stream.rdbuf());
  return standard != nullptr ? colour_for(standard->file()) : Colour::off;
}

}  // namespace warpdiff::detail::harness
