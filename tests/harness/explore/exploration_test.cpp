// Exploration itself, on bodies that publish made-up reports in place of running kernels.

#include <cuda_fp16.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <stdexcept>

#include <warpdiff/explore.hpp>

#include "core/findings/facts/common.hpp"
#include "core/findings/report_data.hpp"
#include "core/os/files.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::ThrowsMessage;

Report launch(std::vector<Diagnostic> findings = {}) {
  Report report({.launches = {{"kernel", {1, 32}}}, .findings = std::move(findings)});
  publish(report);
  return report;
}

void launch_failing_if(bool fails, Kind kind = Kind::out_of_bounds) {
  const Severity severity = is_inconclusive(kind) ? Severity::warning : Severity::error;
  const Diagnostic finding{.kind = kind, .severity = severity, .fact = fact::Stored{"made up"}};
  static_cast<void>(fails ? launch({finding}) : launch());
}

class Explore : public testing::Test {
 protected:
  Explore() {
    options.gpu = GpuMode::off;
    options.explore.folder = folder.path();
  }

  Report run(const std::function<void(Draw&)>& body) const {
    return warpdiff::explore([&](Harness& /*h*/, Draw& draw) { body(draw); }, options);
  }

  /// The case that a failure shrinks to, which must be the same on each of several seeds.
  std::string smallest(const std::function<bool(Draw&)>& fails) {
    std::set<std::string> cases;
    for (options.seed = 0; options.seed < 5; ++options.seed) {
      std::filesystem::remove(saved());
      cases.insert(case_of(run([&](Draw& draw) { launch_failing_if(fails(draw)); })));
    }
    EXPECT_EQ(cases.size(), 1) << testing::PrintToString(cases);
    return *cases.begin();
  }

  static std::string case_of(const Report& report) {
    return report.detail_data().exploration->failing_case;
  }

  [[nodiscard]] std::filesystem::path saved() const {
    const std::string test = testing::UnitTest::GetInstance()->current_test_info()->name();
    return folder.path() / ("Explore." + test + ".txt");
  }

  ScratchFolder folder;
  Options options;
};

TEST_F(Explore, DrawsEveryEdgeAndStaysInRange) {
  std::set<int> sizes;
  std::set<int> blocks;
  std::set<int> float_classes;
  const Report report = run([&](Draw& draw) {
    sizes.insert(draw.size("n", 0, 70000));
    blocks.insert(draw.block_size("block", 33, 256));
    for (const float value : draw.values<float>("any", 50)) {
      float_classes.insert(std::fpclassify(value));
    }
    for (const float value : draw.values<float>("unit", 50, 0, 0.1)) {
      ASSERT_TRUE(!std::signbit(value) && value <= 0.1) << value;
    }
    for (const std::int8_t value : draw.values<std::int8_t>("clipped", 50, -1000, -3)) {
      ASSERT_LE(value, -3);
    }
    launch_failing_if(false);
  });
  EXPECT_TRUE(is_clean(report));
  EXPECT_THAT(sizes, IsSupersetOf({0, 1, 31, 32, 33, 1023, 1025, 65535, 65536, 65537, 70000}));
  EXPECT_EQ(*sizes.rbegin(), 70000);
  EXPECT_EQ(*blocks.begin(), 33);
  EXPECT_EQ(*blocks.rbegin(), 256);
  EXPECT_THAT(float_classes, IsSupersetOf({FP_NAN, FP_INFINITE, FP_SUBNORMAL, FP_ZERO, FP_NORMAL}));
}

TEST_F(Explore, ShrinksFailuresThatComeAndGo) {
  EXPECT_EQ(smallest([](Draw& draw) { return draw.size("n", 0, 70000) % 7 == 5; }), "n=5");
  EXPECT_EQ(smallest([](Draw& draw) {
              const int n = draw.size("n", 0, 70000);
              return n > 5000 && n % 3 == 0;
            }),
            "n=5001");
  EXPECT_EQ(smallest([](Draw& draw) {
              const int block = draw.pick("block", {96, 192, 384});
              return draw.size("n", 0, 70000) == block + 1;
            }),
            "block=96 n=97");
}

TEST_F(Explore, ShrinksData) {
  EXPECT_EQ(smallest([](Draw& draw) {
              return !std::ranges::is_sorted(draw.values<int>("in", draw.size("n", 0, 5000), 0, 9));
            }),
            "n=2 in=[1,0]");
  EXPECT_EQ(smallest([](Draw& draw) { return draw.value<double>("x") < -777; }), "x=[-778]");
  EXPECT_EQ(smallest([](Draw& draw) { return draw.value<std::uint64_t>("x") + 1 == 0; }),
            "x=[18446744073709551615]");
}

TEST_F(Explore, TradesLargerValuesForASmallerSizeInFewRuns) {
  write_text(saved(), "warpdiff_cases=1\nn=70000 in=[255]\n");
  int runs = 0;
  const Report report = run([&](Draw& draw) {
    ++runs;
    const std::int64_t n = draw.size("n", 1, 70000);
    launch_failing_if(n * draw.value<int>("in", 0, 1000000) >= 10000000);
  });
  EXPECT_EQ(case_of(report), "n=10 in=[1000000]");
  EXPECT_LT(runs, 1000);
}

TEST_F(Explore, KeepsTheKindWhileShrinking) {
  write_text(saved(), "warpdiff_cases=1\nn=900\n");
  const Report report = run([](Draw& draw) {
    const int n = draw.size("n", 0, 1000);
    if (n == 0) {
      throw Error("misuse");
    }
    launch_failing_if(true, n >= 77 ? Kind::data_race : Kind::misaligned);
  });
  EXPECT_EQ(case_of(report), "n=77");
  EXPECT_FALSE(report.has(Kind::misaligned));
}

TEST_F(Explore, ReplaysTheCaseThatItPrints) {
  std::vector<std::vector<float>> seen;
  const auto body = [&](Draw& draw) {
    seen.push_back(draw.values<float>("in", draw.size("n", 0, 100), 0.3, 9));
    launch_failing_if(std::set(seen.back().begin(), seen.back().end()).size() > 20);
  };
  const Report report = run(body);
  EXPECT_THAT(report.text(), HasSubstr("WARPDIFF_CASE='" + case_of(report) + "'"));
  const std::vector<float> failing = seen.back();
  seen.clear();
  options.explore.only_case = case_of(report);
  EXPECT_EQ(run(body).verdict(), Verdict::bug);
  EXPECT_THAT(seen, ElementsAre(failing));
}

TEST_F(Explore, DoesNotPassACaseThatItCannotReplay) {
  const auto body = [](Draw& draw) { launch_failing_if(draw.size("n", 0, 100) > 100); };
  for (const char* given : {"m=5", "n=101", "n=five"}) {
    options.explore.only_case = given;
    EXPECT_EQ(run(body).verdict(), Verdict::inconclusive) << given;
  }
  options.explore.only_case = "n";
  EXPECT_THAT([&] { return run(body); }, ThrowsMessage<Error>(HasSubstr("NAME=VALUE")));
}

TEST_F(Explore, TriesSavedCasesFirstAndKeepsTheirFile) {
  write_text(saved(), "\xEF\xBB\xBF# mine\rwarpdiff_cases=1\r\n\r\nn=7 gone=1 # old");
  std::vector<int> sizes;
  const auto body = [&](Draw& draw) {
    sizes.push_back(draw.size("n", 0, 70000));
    launch_failing_if(sizes.back() >= 40000);
  };
  EXPECT_EQ(case_of(run(body)), "n=40000");
  EXPECT_EQ(sizes.front(), 7);
  sizes.clear();
  EXPECT_EQ(run(body).detail_data().exploration->cases, 1);
  EXPECT_EQ(sizes.front(), 40000);
  EXPECT_THAT(read_text(saved()), testing::EndsWith("gone=1 # old\nn=40000\n"));
}

TEST_F(Explore, TellsOfASavedValueThatItCannotUse) {
  write_text(saved(), "warpdiff_cases=1\nn=4,097\n");
  const Report report = run([](Draw& draw) { launch_failing_if(draw.size("n", 0, 9999) < 0); });
  EXPECT_THAT(report.text(), HasSubstr("has n=4,097, which this test cannot draw"));
}

TEST_F(Explore, GivesEachValueOfANarrowFloatExactly) {
  std::set<float> halves;
  const auto body = [&](Draw& draw) {
    for (const __half value : draw.values<__half>("in", 20)) {
      halves.insert(std::isnan(__half2float(value)) ? 0 : __half2float(value));
    }
    launch_failing_if(false);
  };
  EXPECT_TRUE(is_clean(run(body)));
  EXPECT_THAT(halves, IsSupersetOf({0x1p-24F, 0x1p-14F, 65504.0F, -INFINITY}));
  halves.clear();
  options.explore.only_case = "in=[0.1]";
  EXPECT_TRUE(is_clean(run(body)));
  EXPECT_THAT(halves, ElementsAre(__half2float(__float2half(0.1F))));
}

TEST_F(Explore, NamesWhatIsWrongWithSavedCases) {
  const auto expect_refused = [&](const std::string& text, const std::string& cause) {
    write_text(saved(), text);
    EXPECT_THAT([&] { return run([](Draw&) {}); }, ThrowsMessage<Error>(HasSubstr(cause)));
    EXPECT_EQ(read_text(saved()), text);
  };
  expect_refused("warpdiff_cases=2\n", ":1: its format is 2");
  expect_refused("n=1\n", ":1: a file of cases starts with");
  expect_refused("warpdiff_cases=1\nn=1 n=2\n", ":2: `n` is given twice");
}

TEST_F(Explore, StillReportsWhenItCannotSave) {
  write_text(folder.path() / "file", "");
  options.explore.folder = folder.path() / "file";
  const Report report = run([](Draw& draw) { launch_failing_if(draw.size("n", 0, 9) > 3); });
  EXPECT_EQ(case_of(report), "n=4");
  EXPECT_THAT(report.text(), HasSubstr("the case was not saved"));
}

TEST_F(Explore, NeverPassesAnInconclusiveCaseButLooksOnForABug) {
  const Report unchecked =
      run([](Draw& draw) { launch_failing_if(draw.size("n", 0, 999) > 50, Kind::unsupported); });
  EXPECT_EQ(unchecked.verdict(), Verdict::inconclusive);
  EXPECT_EQ(case_of(unchecked), "n=51");
  const Report bug = run([](Draw& draw) {
    launch_failing_if(true, draw.size("n", 0, 999) == 513 ? Kind::data_race : Kind::unsupported);
  });
  EXPECT_EQ(case_of(bug), "n=513");
}

TEST_F(Explore, CountsNoCaseThatLaunchedNothing) {
  EXPECT_EQ(run([](Draw& /*draw*/) {}).verdict(), Verdict::inconclusive);
  const Report half_idle = run([](Draw& /*draw*/) {
    launch_failing_if(false);
    publish(Report({.findings = {{.kind = Kind::not_checked, .severity = Severity::warning}}}));
  });
  EXPECT_EQ(half_idle.verdict(), Verdict::inconclusive);
  int launches = 0;
  EXPECT_TRUE(is_clean(run([&](Draw& draw) {
    if (draw.size("n", 0, 3) != 0) {
      ++launches;
      launch_failing_if(false);
    }
  })));
  EXPECT_EQ(launches, 200);
}

TEST_F(Explore, SaysWhenItsTimeWasSpent) {
  options.explore.seconds = 1e-12;
  const Report passed = run([](Draw& /*draw*/) { launch_failing_if(false); });
  EXPECT_TRUE(is_clean(passed));
  EXPECT_THAT(passed.text(), HasSubstr("after 1 of 200 cases"));
  EXPECT_EQ(run([](Draw& /*draw*/) {}).verdict(), Verdict::inconclusive);
  write_text(saved(), "warpdiff_cases=1\nn=900\n");
  EXPECT_THAT(run([](Draw& draw) { launch_failing_if(draw.size("n", 0, 999) > 5); }).text(),
              HasSubstr("a smaller one may fail too"));
}

TEST_F(Explore, ShrinksExpectationsAndExceptions) {
  const Report expected = run([](Draw& draw) {
    launch_failing_if(false);
    ASSERT_LT(draw.size("n", 0, 999), 300) << "too many";
  });
  EXPECT_EQ(case_of(expected), "n=300");
  EXPECT_THAT(expected.text(), HasSubstr("too many"));
  const Report thrown = run([](Draw& draw) {
    launch_failing_if(false);
    static_cast<void>(std::vector<int>(10).at(draw.size("m", 0, 999)));
  });
  EXPECT_EQ(case_of(thrown), "m=10");
  EXPECT_EQ(thrown.findings().front().cause, "exception");
}

TEST_F(Explore, KeepsEveryLaunchOfPassingCasesAndEachWarningOnce) {
  std::vector<bool> warned;
  const Report report = run([&](Draw& draw) {
    const Diagnostic warning{.kind = Kind::unwritten_output, .severity = Severity::warning};
    warned.push_back(draw.size("n", 0, 999) > 500);
    static_cast<void>(warned.back() ? launch({warning}) : launch());
  });
  EXPECT_TRUE(is_clean(report));
  ASSERT_EQ(report.findings().size(), 1);
  EXPECT_EQ(report.launches().size(), 200);
  EXPECT_EQ(report.findings().front().launch, std::ranges::find(warned, true) - warned.begin());
}

TEST_F(Explore, NamesMisuse) {
  const auto expect_refused = [&](const std::function<void(Draw&)>& body, const char* cause) {
    EXPECT_THAT([&] { return run(body); }, ThrowsMessage<Error>(HasSubstr(cause)));
  };
  expect_refused([](Draw& draw) { draw.size("n", 5, 4); }, "`n`: its range is 5 to 4");
  expect_refused([](Draw& draw) { draw.block_size("b", 0); }, "must start at 1");
  expect_refused([](Draw& draw) { draw.size("two words", 0, 4); }, "letters, digits");
  expect_refused([](Draw& draw) { draw.size("n", 3, 3), draw.size("n", 0, 4); }, "case \"n=3\"");
  expect_refused([](Draw& draw) { draw.pick<int>("p", {}); }, "no options");
  expect_refused([](Draw& draw) { draw.value<int>("x", 0.25, 0.5); }, "no value from 0.25 to 0.5");
  expect_refused([](Draw& draw) { draw.value<float>("x", 0, INFINITY); }, "must be finite");
  expect_refused([](Draw& draw) { draw.values<int>("x", -1); }, "over the limit");
  options.explore.cases = 0;
  expect_refused([](Draw& /*draw*/) {}, "explore.cases is 0");
}

/// Saved cases of format 1 must always give these values.
TEST_F(Explore, ExpandsPatternsAsEver) {
  const auto values_of = [&](const std::string& pattern) {
    std::vector<int> values;
    options.explore.only_case = "in=" + pattern;
    EXPECT_TRUE(is_clean(run([&](Draw& draw) {
      values = draw.values<int>("in", 5, -1000, 1000);
      launch_failing_if(false);
    })));
    return values;
  };
  EXPECT_THAT(values_of("[4,-5]"), ElementsAre(4, -5, 4, -5, 4));
  EXPECT_THAT(values_of("rising"), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(values_of("falling"), ElementsAre(4, 3, 2, 1, 0));
  EXPECT_THAT(values_of("random:1"), ElementsAre(-352, -510, 300, 898, 216));
  EXPECT_THAT(values_of("wide:1"), ElementsAre(-3, -31, 162, 237, -76));
  EXPECT_THAT(values_of("duplicates:1"), ElementsAre(300, 300, -352, -352, 300));
  EXPECT_THAT(values_of("edges:1"), ElementsAre(1, -510, 300, 898, 32));
}

}  // namespace
}  // namespace warpdiff::detail::harness
