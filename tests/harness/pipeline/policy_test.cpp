#include "harness/pipeline/policy.hpp"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "core/findings/facts/outputs.hpp"

namespace warpdiff::detail::harness {
namespace {

using Changes = fact::UndefinedValueEffect::Changes;

Diagnostic found_at(int line, Kind kind, Severity severity = Severity::error, Fact fact = {}) {
  Access access;
  access.place = {.file = "scan.cu", .line = line};
  access.memory = "tile";
  return {.kind = kind, .severity = severity, .fact = std::move(fact), .accesses = {access}};
}

Diagnostic mismatch_in_out() {
  return {.kind = Kind::output_mismatch, .fact = fact::OutputMismatch{}, .memory = "out"};
}

Diagnostic experiment_on_tile(Changes changes) {
  return {.kind = Kind::uninitialized_read,
          .severity = Severity::note,
          .fact = fact::UndefinedValueEffect{changes},
          .memory = "tile"};
}

Diagnostic gpu_fault() {
  return {.kind = Kind::error_mismatch,
          .fact = fact::GpuLaunchFailed{.status = Status::illegal_address}};
}

Findings judged(std::vector<Diagnostic> raw, const std::vector<Suppression>& suppressions = {}) {
  return merge_and_suppress(std::move(raw), suppressions);
}

TEST(Policy, MergesSymptomsIntoTheFindingThatExplainsThemBest) {
  const Findings findings =
      judged({found_at(3, Kind::data_race), found_at(5, Kind::out_of_bounds), mismatch_in_out()});
  ASSERT_EQ(findings.kept.size(), 2U);
  EXPECT_EQ(findings.primary(), &findings.kept[1]);
  EXPECT_FALSE(findings.kept[0].has(Kind::output_mismatch));
  EXPECT_TRUE(findings.kept[1].has(Kind::output_mismatch));
}

TEST(Policy, MergesNothingIntoASuppressedFinding) {
  const std::vector raw{found_at(3, Kind::data_race),
                        found_at(3, Kind::uninitialized_read, Severity::warning),
                        mismatch_in_out()};
  EXPECT_EQ(judged(raw).kept.size(), 1U);
  const Findings findings = judged(raw, {{.kind = Kind::data_race}});
  EXPECT_EQ(findings.kept.size(), 2U);
  EXPECT_TRUE(findings.has_suppressed_error(Kind::data_race, "tile"));
}

TEST(Policy, SuppressesByTheMemoryOfAFindingWithoutAccesses) {
  EXPECT_TRUE(judged({mismatch_in_out()}, {{.memory = "out"}}).kept.empty());
  EXPECT_EQ(judged({mismatch_in_out()}, {{.memory = "in"}}).kept.size(), 1U);
}

TEST(Policy, AnUndefinedValueIsAnErrorOnlyIfItMatters) {
  const Diagnostic read = found_at(3, Kind::uninitialized_read, Severity::warning);
  const Findings harmless = judged({read, experiment_on_tile(Changes::nothing)});
  ASSERT_EQ(harmless.kept.size(), 1U);
  EXPECT_EQ(harmless.kept[0].severity, Severity::warning);

  // The experiment comes after the GPU's failure in the list, and still makes the read its origin.
  const Findings harmful = judged({read, gpu_fault(), experiment_on_tile(Changes::addresses)});
  ASSERT_EQ(harmful.kept.size(), 1U);
  EXPECT_EQ(harmful.kept[0].severity, Severity::error);
  EXPECT_NE(harmful.kept[0].find<fact::GpuLaunchFailed>(), nullptr);
}

TEST(Policy, ABadAccessOnTheGpuJoinsTheEmulatorsOnTheSameLine) {
  const Findings findings =
      judged({found_at(3, Kind::out_of_bounds), found_at(5, Kind::out_of_bounds),
              found_at(5, Kind::out_of_bounds, Severity::error, fact::GpuBadAccess{})});
  ASSERT_EQ(findings.kept.size(), 2U);
  EXPECT_EQ(findings.kept[0].find<fact::GpuBadAccess>(), nullptr);
  EXPECT_NE(findings.kept[1].find<fact::GpuBadAccess>(), nullptr);
}

TEST(Policy, AGpuFaultIsHiddenByNeitherATimeOutNorASuppression) {
  EXPECT_EQ(judged({found_at(3, Kind::timeout, Severity::warning), gpu_fault()}).kept.size(), 2U);
  const Findings findings =
      judged({found_at(3, Kind::out_of_bounds), gpu_fault()}, {{.kind = Kind::out_of_bounds}});
  ASSERT_EQ(findings.kept.size(), 1U);
  EXPECT_EQ(findings.kept[0].kind, Kind::unsupported);
}

TEST(Policy, DropsADetailThatHasNoFindingToJoin) {
  EXPECT_TRUE(judged({{.fact = fact::GpuCompleted{}}, {.fact = fact::DelayedRuns{}}}).kept.empty());
}

}  // namespace
}  // namespace warpdiff::detail::harness
