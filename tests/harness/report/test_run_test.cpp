#include "core/findings/facts/common.hpp"
#include "harness/report/test_record.hpp"

#include <gmock/gmock.h>

#include <random>

#include <warpdiff/error.hpp>

#include "core/findings/pictures.hpp"
#include "core/os/files.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Diagnostic finding_at(int line, Severity severity, Kind kind = Kind::data_race) {
  return {.kind = kind, .severity = severity, .accesses = {{.place = {"a.cu", line}}}};
}

ReportData report_with(std::vector<Diagnostic> findings, const std::string& kernel = "kernel") {
  return {.launches = {{kernel, {{2, 3}, 64, 8}}},
          .findings = std::move(findings),
          .gpu = {GpuSource::recorded, "H100", "580"},
          .program = "./test"};
}

TestRecord record_with_every_member() {
  Diagnostic finding = finding_at(3, Severity::error);
  finding.cause = Cause::rounding;
  finding.details = {fact::Stored{"detail"}};
  finding.consequences = {{Kind::output_mismatch, fact::Stored{"differs"}}};
  finding.accesses.push_back(
      {Operation::write, {"b.cu", 4, "f", "x"}, {{"c.cu", 5}}, {1, 2, 0}, {9, 0, 0}, "out", -1});
  CellMap cells({300, 200});
  cells.mark(1000, 5000);
  add_pictures(finding, {{{"out", Mark::mismatched, cells, ErrorHistogram{{5, 0, 2}, 1}}},
                         InvolvedThreads{cells, CellMap({64})}});
  ReportData data = report_with({finding});
  data.seed = UINT64_MAX;
  data.schedule = Schedule::preemptive;
  data.command = "warpdiff run a.cu";
  data.exploration = {7, "n=3"};
  TestRecord record{"Suite.Name", {"a.cu", 1}, TestState::failed};
  record.sources["b.cu"] = {{3, "before"}, {4, "x"}};
  add_report(record, data);
  return record;
}

TEST(Record, StaysBoundedAndKeepsWhatDecidesTheVerdict) {
  TestRecord record;
  for (int launch = 0; launch < 500; ++launch) {
    add_report(record,
               report_with({finding_at(launch, Severity::warning)}, std::to_string(launch)));
  }
  EXPECT_FALSE(add_report(record, report_with({finding_at(0, Severity::warning)}, "0")));
  EXPECT_EQ(verdict_of(record), Verdict::clean);
  add_report(record, report_with({finding_at(1, Severity::warning, Kind::timeout)}));
  EXPECT_EQ(verdict_of(record), Verdict::inconclusive);
  add_report(record, report_with({finding_at(1, Severity::error)}, "guilty"));
  EXPECT_EQ(launch_of(record.report.findings.front(), record.report)->kernel, "guilty");
  EXPECT_EQ(record.report.findings.size(), 100);
  EXPECT_EQ(record.report.launches.size(), 102);
  EXPECT_EQ(coverage_line(record),
            "503 launches; 1 repeated finding not shown; no room for 402 more findings");
}

TEST(Record, ClaimsAGpuOnlyIfEveryCleanReportHadOne) {
  ReportData alone = report_with({});
  alone.gpu = {};
  TestRecord record;
  for (const ReportData& data : {report_with({}), alone, report_with({})}) {
    add_report(record, data);
  }
  EXPECT_EQ(record.report.gpu.source, GpuSource::none);
}

TEST(Record, ReplaysEachFindingWithItsOwnSeed) {
  TestRecord record;
  for (const int seed : {5, 6}) {
    ReportData data = report_with({finding_at(seed, Severity::error)});
    data.seed = seed;
    add_report(record, data);
  }
  EXPECT_THAT(render_text(record), HasSubstr("WARPDIFF_SEED=5 ./test"));
  EXPECT_THAT(render_text(record), HasSubstr("WARPDIFF_SEED=6 ./test"));
}

TEST(Reader, GivesBackWhatWasWritten) {
  const TestRecord record = record_with_every_member();
  EXPECT_EQ(render_json(parse_record(render_json(record))), render_json(record));
  EXPECT_EQ(render_json(parse_record(render_json(record.report)).report),
            render_json(record.report));
}

// The files in format_1/ were written by the JSON writer of the first release.
TEST(Reader, OpensReleasedFilesWhole) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(WARPDIFF_FORMAT_1)) {
    const std::string text = read_text(entry.path());
    EXPECT_EQ(render_json(parse_record(text)), text) << entry.path();
    ++files;
  }
  EXPECT_GE(files, 5);
}

TEST(Reader, NamesWhatIsWrong) {
  const auto refused_for = [](const std::string& text, const char* cause) {
    EXPECT_THAT([&] { parse_record(text); }, ThrowsMessage<Error>(HasSubstr(cause)));
  };
  refused_for("", "empty");
  refused_for(R"({"schema": 1, "ver)", "cut short");
  refused_for("<xml/>", "not valid JSON, at byte 1");
  refused_for("[1]", "not a warpdiff report");
  refused_for(R"({"a": )" + std::string(200000, '[') + std::string(200000, ']') + R"(, "b": 1})",
              "nests too deeply");
  refused_for(R"({"schema": "x"})", "not a warpdiff report");
  refused_for(R"({"schema": 2})", "newer warpdiff: its schema is 2");
  refused_for(R"({"schema": 1})", "damaged: key 'verdict' not found");
  refused_for(R"({"schema": 1, "gpu": "none", "verdict": "clean"})", "do not give its verdict");
  refused_for(R"({"schema": 1, "gpu": "none", "verdict": "bug", "findings": []})",
              "do not give its verdict");
  refused_for(R"({"schema": 1, "gpu": "none", "verdict": "bug", "findings": [{"kind": "ghost"}]})",
              "\"ghost\" is no known kind");
}

TEST(Reader, RefusesOrRendersWhateverIsChanged) {
  const std::string whole = render_json(record_with_every_member());
  constexpr std::array pieces{"0", "-1", "99999999999999999999", "4294967295", "null", "\"", "[]"};
  std::mt19937 random(1);
  int rendered = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string text = whole;
    const std::size_t at = text.find_first_of("0123456789", random() % (text.size() - 30));
    text.replace(at, 1, pieces.at(random() % pieces.size()));
    try {
      const TestRun run{{parse_record(text)}};
      EXPECT_LT((render_html(run, "/") + render_sarif(run, "/") + render_junit(run)).size(),
                100000);
      ++rendered;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("it "));
    }
  }
  EXPECT_GT(rendered, 100);
}

TEST(Folder, IsNotAPassWhenEmptyOrDamaged) {
  const ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();
  EXPECT_THAT([&] { read_test_run(folder / "absent"); },
              ThrowsMessage<Error>(HasSubstr("absent: No such file")));
  write_text(folder / "page.html", "");
  EXPECT_THAT([&] { read_test_run(folder); }, ThrowsMessage<Error>(HasSubstr("no reports")));

  write_text(folder / "good.json", render_json(report_with({})));
  EXPECT_EQ(verdict_of(read_test_run(folder)), Verdict::clean);
  write_text(folder / "bad.json", "{}");
  EXPECT_THAT(render_summary(read_test_run(folder), Colour::off),
              testing::AllOf(HasSubstr("bad.json: it is not a warpdiff report"),
                             HasSubstr("page.html: its name"), HasSubstr("verdict: inconclusive")));
}

TEST(SourcePaths, AreRelativeToTheRepository) {
  const ScratchFolder scratch;
  std::filesystem::create_directories(scratch.path() / "project/.git");
  EXPECT_EQ(SourcePaths("")(scratch.path() / "project/build/../src/a.cu"), "src/a.cu");
  EXPECT_EQ(SourcePaths("/ci/project/")("/ci/project/src/a.cu"), "src/a.cu");
  EXPECT_EQ(SourcePaths("/ci/project")("/ci/project2/a.cu"), "/ci/project2/a.cu");
}

TEST(CellMap, MarksARangeAsItWouldEachItem) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const Extent items = trial % 2 == 0 ? Extent{1 + random() % 20000}
                                        : Extent{1 + random() % 300, 1 + random() % 300};
    const std::uint64_t size = items.columns * items.rows;
    const std::uint64_t first = random() % size;
    const std::uint64_t last = first + random() % size;
    CellMap at_once(items);
    at_once.mark(first, last);
    IndexSet each;
    for (std::uint64_t item = first; item <= last; ++item) {
      each.insert(item);
    }
    EXPECT_EQ(at_once.counts(), CellMap(items, each).counts());
    EXPECT_EQ(at_once.total(), std::min(last + 1, size) - first);
  }
}

TEST(CellMap, IsBoundedForAHugeTable) {
  CellMap map({1'000'003, 1'000'003});
  map.mark(0, UINT64_MAX - 1);
  EXPECT_LE(map.counts().size(), 128 * 128);
  for (std::size_t cell = 0; cell < map.counts().size(); ++cell) {
    ASSERT_EQ(map.counts()[cell], map.capacity(cell));
  }
}

}  // namespace
}  // namespace warpdiff::detail::harness
