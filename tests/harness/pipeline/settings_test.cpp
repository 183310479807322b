// What a user sets from outside a kernel: options, and suppressions.

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "harness/report/suppressions.hpp"

namespace warpdiff::detail::harness {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

template <class Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// Starts and ends with no option set in the environment.
class Environment : public testing::Test {
 protected:
  void SetUp() override { clear(); }
  void TearDown() override { clear(); }

  static void set(const std::string& name, const char* value) {
    setenv(("WARPDIFF_" + name).c_str(), value, 1);
  }

  static void clear() {
    for (const char* name : {"GPU", "RECORDINGS", "SEED", "TIMEOUT", "SCHEDULE", "SUPPRESSIONS",
                             "WARNINGS_FAIL", "SHAKE"}) {
      set(name, "");
    }
  }
};

TEST_F(Environment, EmptyMeansUnset) {
  const Options options;
  EXPECT_EQ(options.gpu, GpuMode::automatic);
  EXPECT_EQ(options.seed, 0);
  EXPECT_EQ(options.timeout, 30);
  EXPECT_FALSE(limits_whole_runs(options));
  EXPECT_TRUE(limits_whole_runs({.timeout = 31}));
  EXPECT_EQ(options.max_launches, UINT64_MAX);
  EXPECT_EQ(options.schedule, Schedule::random);
  EXPECT_FALSE(options.warnings_fail);
  EXPECT_NO_THROW(validate(options));
}

TEST_F(Environment, SetsEveryOption) {
  set("GPU", "replay");
  set("RECORDINGS", "a folder");
  set("SEED", "18446744073709551615");
  set("TIMEOUT", "0.25");
  set("SCHEDULE", "preemptive");
  set("SUPPRESSIONS", "a file");
  set("WARNINGS_FAIL", "1");
  set("SHAKE", "200");
  const Options options;
  EXPECT_EQ(to_string(options.gpu), "replay");
  EXPECT_EQ(options.recordings, "a folder");
  EXPECT_EQ(options.seed, UINT64_MAX);
  EXPECT_EQ(options.timeout, 0.25);
  EXPECT_TRUE(limits_whole_runs(options));
  EXPECT_EQ(options.schedule, Schedule::preemptive);
  EXPECT_EQ(options.suppressions, "a file");
  EXPECT_TRUE(options.warnings_fail);
  EXPECT_EQ(options.shaken_runs, 200);
}

TEST_F(Environment, NamesAMisspeltValue) {
  struct Case {
    std::string name;
    const char* value;
    const char* accepted;
  };
  const std::vector<Case> cases{
      {"GPU", "requre", "one of auto, off, require, record, replay"},
      {"SCHEDULE", "Random", "one of forward, reverse"},
      {"WARNINGS_FAIL", "maybe", "one of 0, 1"},
      {"SEED", "-1", "a whole number"},
      {"SEED", "18446744073709551616", "a whole number"},
      {"TIMEOUT", "5s", "a number of seconds"},
      {"TIMEOUT", "1,5", "a number of seconds"},
      {"TIMEOUT", "0", "a number of seconds"},
      {"TIMEOUT", "nan", "a number of seconds"},
  };
  for (const Case& c : cases) {
    clear();
    set(c.name, c.value);
    EXPECT_THAT(error_from([] { return Options{}; }),
                HasSubstr(c.name + " is \"" + c.value + "\", but must be " + c.accepted));
  }
}

TEST_F(Environment, ValidationNamesTheMember) {
  const auto error_for = [](const Options& options) {
    return error_from([&] { validate(options); });
  };
  EXPECT_THAT(error_for({.timeout = INFINITY}), HasSubstr("Options::timeout is inf"));
  EXPECT_THAT(error_for({.gpu_runs = 0}), HasSubstr("Options::gpu_runs is 0"));
  EXPECT_THAT(error_for({.workers = -1}), HasSubstr("Options::workers is -1"));
  EXPECT_THAT(error_for({.target = Target{.architecture = 9}}), HasSubstr("major * 10 + minor"));
  EXPECT_THAT(error_for({.target = Target{.multiprocessors = 0}}), HasSubstr("multiprocessors"));
  EXPECT_EQ(error_for({.target = Target{}}), "no error");
}

class SuppressionsFile : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  std::vector<Suppression> read(const std::string& text) {
    std::ofstream(path_, std::ios::binary) << text;
    return read_suppressions(path_);
  }

 private:
  std::filesystem::path path_ = testing::TempDir() + std::to_string(getpid()) + "-rules.txt";
};

TEST_F(SuppressionsFile, ReadsRulesHoweverTheyWereSaved) {
  const std::vector<Suppression> expected{{Kind::data_race, "my #1", "src/a.cu", 12},
                                          {std::nullopt, "", "b.cu", 0}};
  for (const char* text : {
           "# intended\ndata-race memory=\"my #1\" at=src/a.cu:12  # it's fine\n\n* at=b.cu\n",
           "\ufeffdata_race\tat='src/a.cu':12\tmemory='my #1'\r\n  * at=b.cu \r\n",
           "data-race\u00a0memory=\u201cmy #1\u201d at=src/a.cu:12\r* at=b.cu",
       }) {
    EXPECT_EQ(read(text), expected) << text;
  }
  EXPECT_TRUE(read("").empty());
}

TEST_F(SuppressionsFile, NamesTheLineAndTheCause) {
  struct Case {
    std::string rule;
    std::string cause;
  };
  const std::vector<Case> cases{
      {"data-rase", "\"data-rase\" is not a kind"},
      {"*", "* alone would suppress every finding"},
      {"timeout at=a.cu", "timeout cannot be suppressed"},
      {"data-race a.cu:3", "unexpected \"a.cu:3\""},
      {"data-race memory = out", "unexpected \"memory\""},
      {"data-race memory=\"\"", "memory= has no value"},
      {"data-race memory=\"out", "a quote (\") is not closed"},
      {"data-race at=a.cu at=b.cu", "at= is given twice"},
      {"data-race at=a.cu:0", "\"a.cu:0\" is not a place"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT(error_from([&] { read("# first\r\n" + c.rule); }),
                HasSubstr("rules.txt:2: " + c.cause));
  }
}

TEST_F(SuppressionsFile, RefusesWhatIsNotText) {
  EXPECT_THAT(error_from([&] { read("\xff\xfe#\0\n\0"s); }), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(error_from([] { read_suppressions("no/such/file"); }), HasSubstr("No such file"));
  EXPECT_THAT(error_from([] { read_suppressions(testing::TempDir()); }), HasSubstr("a directory"));
}

TEST(Suppression, RefusesMalformedPlacesAndUncheckedKinds) {
  for (const char* place : {"", ":3", "a.cu:", "a.cu:x", "a.cu:-1", "a.cu:3:7", "src/"}) {
    EXPECT_THAT(error_from([&] { suppression_at(Kind::data_race, place); }),
                HasSubstr("is not a place"));
  }
  EXPECT_EQ(suppression_at(Kind::data_race, "a:b/c.cu").file, "a:b/c.cu");
  EXPECT_THROW(suppression_at(Kind::unsupported, "a.cu"), Error);
  EXPECT_THROW(require_suppressible(Kind::gpu_unavailable), Error);
}

TEST(Suppression, MatchesByKindMemoryAndWholePathComponents) {
  Diagnostic finding{.kind = Kind::data_race, .consequences = {{Kind::output_mismatch}}};
  finding.accesses = {{.place = {"/p/src/scan.cu", 8}, .memory = "tile"},
                      {.place = {"/p/src/../util.cuh", 3}, .callers = {{"/p/src/scan.cu", 20}}}};
  for (const char* place : {"scan.cu", "./src/scan.cu:8", "/p/src/scan.cu:20", "p/util.cuh:3"}) {
    EXPECT_TRUE(matches(suppression_at(Kind::data_race, place), finding)) << place;
  }
  for (const char* place : {"can.cu", "scan.cu:3", "/src/scan.cu", "lib/scan.cu"}) {
    EXPECT_FALSE(matches(suppression_at(Kind::data_race, place), finding)) << place;
  }
  EXPECT_TRUE(matches({.memory = "tile"}, finding));
  EXPECT_FALSE(matches({.memory = "til"}, finding));
  EXPECT_FALSE(matches({.memory = "tile", .file = "other.cu"}, finding));
  EXPECT_FALSE(matches({.kind = Kind::output_mismatch}, finding));

  finding.kind = Kind::timeout;
  EXPECT_FALSE(matches({.file = "scan.cu"}, finding));
}

}  // namespace
}  // namespace warpdiff::detail::harness
