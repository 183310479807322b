#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/findings/diagnostic.hpp"
#include "core/findings/facts/common.hpp"

namespace warpdiff::detail::inline core {
namespace {

using testing::ElementsAre;

struct Overrun {
  int index = 0;
  [[nodiscard]] Words words() const {
    return {"index " + std::to_string(index), {"first"}, "cure"};
  }
};

struct Unsupported {
  std::string call;
  [[nodiscard]] Words words() const { return {call, {"more"}, "better cure"}; }
  [[nodiscard]] std::string subject() const { return call; }
};

Diagnostic overrun_at(int line, int index) {
  return {.kind = Kind::out_of_bounds,
          .fact = Overrun{index},
          .accesses = {{.place = {"/src/a.cu", line}, .memory = "in", .element = index}}};
}

TEST(Diagnostic, GivesBackItsFactsByType) {
  Diagnostic finding = overrun_at(1, 7);
  EXPECT_EQ(finding.fact.as<Overrun>()->index, 7);
  EXPECT_EQ(finding.find<Unsupported>(), nullptr);
  finding.consequences.push_back({Kind::unsupported, Unsupported{"f"}});
  EXPECT_FALSE(finding.fact.is<Unsupported>());
  EXPECT_EQ(finding.find<Unsupported>()->call, "f");
}

TEST(Diagnostic, IsRenderedWithTheLastHelp) {
  Diagnostic diagnostic = overrun_at(3, 7);
  diagnostic.cause = Cause::integer_overflow;
  diagnostic.details = {Unsupported{"f"}, fact::Stored{"last"}};
  diagnostic.consequences = {{Kind::timeout, fact::InLaunch{1, fact::InEmulator{Overrun{8}}}}};
  const Finding finding = render(diagnostic);
  EXPECT_EQ(finding.message, "index 7");
  EXPECT_THAT(finding.details, ElementsAre("first", "f", "more", "last"));
  EXPECT_EQ(finding.help, "better cure");
  EXPECT_EQ(finding.cause, "integer_overflow at a.cu:3");
  EXPECT_EQ(finding.consequences.at(0).message, "in launch 2: in the emulator, index 8");
  EXPECT_TRUE(finding.detail_diagnostic->fact.is<Overrun>());
}

TEST(FindingKey, IgnoresElementsThreadsAndTheOrderOfAccesses) {
  Diagnostic first = overrun_at(1, 7);
  first.accesses.push_back(overrun_at(2, 7).accesses[0]);
  Diagnostic second = overrun_at(2, 9);
  second.accesses.push_back(overrun_at(1, 9).accesses[0]);
  second.accesses[0].thread = {5, 0, 0};
  second.launch = 4;
  EXPECT_EQ(key_of(first), key_of(second));
}

TEST(FindingKey, KeepsApartWhatAUserMustMendSeparately) {
  std::vector<Diagnostic> findings(10, overrun_at(1, 7));
  findings[1].accesses[0].place.line = 2;
  findings[2].accesses[0].memory = "out";
  findings[3].kind = Kind::misaligned;
  findings[4].severity = Severity::warning;
  findings[5].cause = Cause::integer_overflow;
  findings[6].fact = Unsupported{"f"};
  findings[7].fact = Unsupported{"g"};
  for (const int line : {8, 9}) {
    findings[line].accesses[0].operation = Operation::call;
    findings[line].accesses[0].callers = {{"/src/main.cu", line}};
  }
  std::set<FindingKey> keys;
  std::ranges::transform(findings, std::inserter(keys, keys.end()), key_of);
  EXPECT_EQ(keys.size(), findings.size());
}

TEST(Cause, IsFoundByItsName) {
  EXPECT_EQ(to_string(Cause::none), "");
  EXPECT_EQ(cause_named("math_library"), Cause::math_library);
  EXPECT_EQ(cause_named("wrong_direction"), Cause::wrong_direction);
  EXPECT_EQ(cause_named("gremlins"), std::nullopt);
}

}  // namespace
}  // namespace warpdiff::detail::inline core
