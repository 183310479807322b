#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/harness/compare/memory.hpp"

namespace warpdiff::detail::harness {
namespace {

bool within_one(const Particle& a, const Particle& b) {
  return a.tag == b.tag && std::abs(a.position[0] - b.position[0]) <= 1 &&
         std::abs(a.position[1] - b.position[1]) <= 1;
}

/// Tries every way to pair left[next...] with the elements of `right` that are not in `used`.
std::size_t most_pairs(const std::vector<Particle>& left, const std::vector<Particle>& right,
                       std::size_t next = 0, unsigned used = 0) {
  if (next == left.size()) {
    return 0;
  }
  std::size_t most = most_pairs(left, right, next + 1, used);
  for (std::size_t i = 0; i < right.size(); ++i) {
    if ((used >> i & 1) == 0 && within_one(left[next], right[i])) {
      most = std::max(most, 1 + most_pairs(left, right, next + 1, used | 1U << i));
    }
  }
  return most;
}

TEST(Unordered, CountsElementsWithoutAPartner) {
  EXPECT_EQ(mismatch_of<int>({3, -1, 3, 2}, {2, 3, 3, -1}, ints, compare::unordered()).count, 0);
  const Mismatch found = mismatch_of<int>({5, 7, 1, 1}, {1, 5, 9, 1}, ints, compare::unordered());
  EXPECT_EQ(found.count, 1);
  EXPECT_EQ(found.first.element, 1);
  EXPECT_EQ(found.first.left, "7");
  EXPECT_EQ(found.first.right, "9");
  EXPECT_EQ(mismatch_of<int>({1, 1, 2}, {1, 2, 2}, ints, compare::unordered()).count, 1);
}

TEST(Unordered, PairsNansAndZeros) {
  const std::vector<float> left{NAN, 1, 0.F, INFINITY};
  const std::vector<float> right{INFINITY, -0.F, -NAN, 1};
  EXPECT_EQ(mismatch_of(left, right, floats, compare::unordered()).count, 0);
  EXPECT_EQ(mismatch_of(left, right, floats, compare::unordered(compare::exact())).count, 1);
}

TEST(Unordered, IgnoresPadding) {
  const Layout low_half{"Low", 4, {{.scalar = Scalar::unsigned_integer, .size = 2}}};
  EXPECT_EQ(mismatch_of<int>({0x10001, 0x20002}, {0x10002, 0x30001}, low_half, compare::unordered())
                .count,
            0);
}

TEST(Unordered, FindsPartnersInChunksThatBothSidesShare) {
  Contents left(2 * Contents::chunk_bytes, poison_byte);
  store(left, Contents::chunk_bytes / sizeof(float), 2.F);
  Contents right = left;
  store(left, 0, 1.F);
  store(right, 0, 3.F);
  EXPECT_FALSE(compare_contents(left, right, floats, compare::unordered(compare::absolute(1))));
}

TEST(Unordered, PairsAsManyAsAnExhaustiveSearch) {
  std::mt19937 random(6);
  const auto some_particles = [&](std::size_t count) {
    std::vector<Particle> result(count);
    for (Particle& particle : result) {
      particle.tag = random() % 8 == 0 ? 1 : 0;
      particle.position[0] = static_cast<float>(random() % 4);
      particle.position[1] = static_cast<float>(random() % 4);
    }
    return result;
  };
  for (int round = 0; round < 1500; ++round) {
    const std::vector<Particle> left = some_particles(1 + round % 7);
    const std::vector<Particle> right = some_particles(left.size());
    const std::size_t unpaired = left.size() - most_pairs(left, right);
    for (const Rule& each : {compare::absolute(1), custom_rule<Particle>(within_one)}) {
      ASSERT_EQ(mismatch_of(left, right, particles, compare::unordered(each)).count, unpaired)
          << "round " << round;
    }
  }
}

TEST(Unordered, AsksAComparatorFarFewerTimesThanThereArePairs) {
  std::uint64_t calls = 0;
  const Rule rule = compare::unordered(custom_rule<float>([&](float a, float b) {
    ++calls;
    return std::abs(a - b) <= 2;
  }));
  std::vector<float> left(20'000);
  std::iota(left.begin(), left.end(), 0.5F);
  std::vector<float> right(left.size());
  std::iota(right.rbegin(), right.rend(), 0.F);

  EXPECT_EQ(mismatch_of(left, right, floats, rule).count, 0);
  EXPECT_LE(calls, left.size());

  right[100] = -50;
  EXPECT_EQ(mismatch_of(left, right, floats, rule).count, 1);
  EXPECT_LT(calls, left.size() * left.size() / 50);
}

}  // namespace
}  // namespace warpdiff::detail::harness
