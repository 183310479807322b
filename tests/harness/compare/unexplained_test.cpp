#include "harness/compare/unexplained.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <limits>

#include "tests/harness/compare/memory.hpp"

namespace warpdiff::detail::harness {
namespace {

using Float = std::numeric_limits<float>;

std::uint64_t count_of(const UnexplainedDifferences& differences) {
  return differences.mismatch().value_or(Mismatch{}).count;
}

Contents floats_of(const std::vector<float>& values) {
  return contents_of(values);
}

TEST(UnexplainedDifferences, HoldsSmallElementsToTheirOwnLastBits) {
  const Contents own = floats_of({1e6F, 1e6F, 1e6F, 1e-3F, 0.F, Float::quiet_NaN()});
  const Contents other =
      floats_of({1e6F + 0.125F, 1e6F, 1e6F, 1.001e-3F, -0.F, -Float::quiet_NaN()});
  const UnexplainedDifferences all(own, other, floats);
  EXPECT_EQ(count_of(all), 2);
  EXPECT_TRUE(all.beyond_coarse_tolerance().empty());
  EXPECT_EQ(count_of(all.beyond_last_bits()), 1);
  EXPECT_EQ(all.beyond_last_bits().mismatch().value_or(Mismatch{}).first.element, 3);
}

TEST(UnexplainedDifferences, AllowsAFewTimesWhatRerunsMoved) {
  const auto agrees = [](float other, float rerun) {
    const Contents own = floats_of({0});
    return UnexplainedDifferences(own, floats_of({other}), floats)
        .unmoved_by(own, floats_of({rerun}))
        .empty();
  };
  EXPECT_TRUE(agrees(-3e-7F, 1e-7F));
  EXPECT_FALSE(agrees(1e-6F, 1e-7F));
  EXPECT_FALSE(agrees(1e-7F, Float::infinity()));
  EXPECT_FALSE(agrees(1e-7F, Float::quiet_NaN()));
  EXPECT_FALSE(agrees(1e-7F, std::bit_cast<float>(0xcdcdcdcdU)));
  EXPECT_FALSE(agrees(Float::infinity(), Float::max()));
}

TEST(UnexplainedDifferences, TakesNoRoundingBoundFromAnotherOrderOfAtomics) {
  const Contents own = floats_of({1, 2});
  const Contents reordered = floats_of({2, 1});
  EXPECT_EQ(count_of(UnexplainedDifferences(own, floats_of({1.5F, 2}), floats)
                         .unmoved_by(reordered, reordered)),
            1);
}

TEST(UnexplainedDifferences, IsReproducedOnlyByReachingItsValues) {
  const Contents own_floats = floats_of({1, 1, 1});
  const UnexplainedDifferences of_floats(own_floats, floats_of({2, 4, 0}), floats);
  EXPECT_EQ(count_of(of_floats.not_reproduced_by(floats_of({3, 3, 3}))), 2);

  const Contents own_ints = contents_of<int>({1, 1});
  const UnexplainedDifferences of_ints(own_ints, contents_of<int>({2, 3}), ints);
  EXPECT_EQ(count_of(of_ints.not_reproduced_by(contents_of<int>({3, 3}))), 1);
}

TEST(UnexplainedDifferences, CombinesScalarByScalarAndAcrossChunks) {
  std::vector<Particle> values(Contents::chunk_bytes / sizeof(Particle) + 9, Particle{1, {2, 3}});
  const std::size_t straddler = Contents::chunk_bytes / sizeof(Particle);
  const Contents own = contents_of(values);
  values[straddler] = {7, {2, 3}};
  const UnexplainedDifferences of_tag(own, contents_of(values), particles);
  values[straddler] = {1, {2, 0}};
  const UnexplainedDifferences of_position(own, contents_of(values), particles);

  EXPECT_TRUE(of_tag.common_with(of_position).empty());
  const UnexplainedDifferences both = of_tag.joined_with(of_position);
  EXPECT_FALSE(both.not_of_floats().empty());
  EXPECT_TRUE(both.has_zero());
  EXPECT_FALSE(both.has_non_finite());
  EXPECT_TRUE(both.common_with(of_position).not_of_floats().empty());
}

TEST(UnexplainedDifferences, MeasuresHarmAgainstTheLargestFiniteValue) {
  const Contents own = floats_of({100, 1, Float::infinity()});
  const UnexplainedDifferences differences(own, floats_of({100, 6, Float::infinity()}), floats);
  EXPECT_TRUE(differences.exceeds(0.01));
  EXPECT_FALSE(differences.exceeds(0.1));
}

}  // namespace
}  // namespace warpdiff::detail::harness
