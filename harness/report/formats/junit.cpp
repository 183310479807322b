#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/os/files.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Test cases as XML, with their counts.
struct Suite {
  std::string xml;
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  double seconds = 0;

  void add(const Suite& other) {
    xml += other.xml;
    tests += other.tests;
    failures += other.failures;
    errors += other.errors;
    seconds += other.seconds;
  }

  [[nodiscard]] std::string element(const char* tag, std::string_view name) const {
    return fmt::format(
        "<{0} name=\"{1}\" tests=\"{2}\" failures=\"{3}\" errors=\"{4}\" time=\"{5:.3f}\">\n"
        "{6}</{0}>\n",
        tag, markup(name), tests, failures, errors, seconds, xml);
  }
};

/// Like markup(), but keeps line breaks.
std::string markup_lines(std::string_view text) {
  std::string xml;
  for (const std::string& line : split_lines(text)) {
    xml += markup(line) + '\n';
  }
  return xml;
}

/// The first finding that gives the record its verdict, which must not be clean.
const Diagnostic& deciding_finding(const TestRecord& record) {
  return *std::ranges::find_if(record.report.findings, [&](const Diagnostic& finding) {
    return verdict_of(std::vector{finding}) == verdict_of(record);
  });
}

/// An inconclusive test is an <error>. CI would count <skipped> as a pass.
std::string outcome_of(const TestRecord& record) {
  const std::string text = markup_lines(render_text(record));
  if (verdict_of(record) == Verdict::clean) {
    return fmt::format("<system-out>{}</system-out>", text);
  }
  const Diagnostic& finding = deciding_finding(record);
  return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)",
                     verdict_of(record) == Verdict::bug ? "failure" : "error",
                     to_string(finding.kind), markup(render(finding).message), text);
}

void add_case(std::map<std::string, Suite>& suites, const TestRecord& record) {
  const std::string whole = name_of(record);
  const std::size_t dot = record.test.find('.');
  const std::string suite = whole.substr(0, dot);
  const std::string name = dot == std::string::npos ? whole : whole.substr(dot + 1);
  suites[suite].add(
      {.xml =
           fmt::format("<testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n{}\n</testcase>\n",
                       markup(suite), markup(name), record.seconds, outcome_of(record)),
       .tests = 1,
       .failures = verdict_of(record) == Verdict::bug ? 1U : 0U,
       .errors = verdict_of(record) == Verdict::inconclusive ? 1U : 0U,
       .seconds = record.seconds});
}

Suite bad_file_case(const BadFile& file) {
  return {.xml = fmt::format("<testcase classname=\"warpdiff\" name=\"{}\">\n"
                             "<error type=\"unusable_report\" message=\"{}\"/>\n</testcase>\n",
                             markup(file.path), markup(file.cause)),
          .tests = 1,
          .errors = 1};
}

}  // namespace

std::string render_junit(const TestRun& run) {
  std::map<std::string, Suite> suites;
  for (const TestRecord& record : run.records) {
    add_case(suites, record);
  }
  for (const BadFile& file : run.bad_files) {
    suites["warpdiff"].add(bad_file_case(file));
  }
  Suite all;
  for (auto& [name, suite] : suites) {
    suite.xml = suite.element("testsuite", name);
    all.add(suite);
  }
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + all.element("testsuites", "warpdiff");
}

}  // namespace warpdiff::detail::harness
