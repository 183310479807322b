#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <set>

#include <warpdiff/error.hpp>

#include "tests/harness/compare/memory.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float largest = std::numeric_limits<float>::max();
constexpr float tiniest = std::numeric_limits<float>::denorm_min();
constexpr float poison = std::bit_cast<float>(0xcdcdcdcdU);

std::vector<float> random_floats(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> distribution(-4, 4);
  std::vector<float> values(count);
  for (float& value : values) {
    value = distribution(random);
  }
  return values;
}

TEST(Comparison, JudgesSingleFloats) {
  struct Case {
    const char* name;
    Rule rule;
    float left;
    float right;
    bool agree;
  };
  const std::vector<Case> cases{
      {"NaNs of other sign", compare::exact(), not_a_number, -not_a_number, true},
      {"NaN and a number", compare::absolute(infinity), not_a_number, 1, false},
      {"infinities of other sign", {}, infinity, -infinity, false},
      {"overflow on one side", compare::ulps(9), infinity, largest, false},
      {"the extremes", {}, largest, -largest, false},
      {"zeros", {}, 0.F, -0.F, true},
      {"zeros, no ULPs", compare::ulps(0), 0.F, -0.F, true},
      {"zeros, relative", compare::relative(infinity), 0.F, -0.F, true},
      {"zeros, exact", compare::exact(), 0.F, -0.F, false},
      {"a few ULPs", {}, 1, 1 + 0x1p-20F, true},
      {"a thousandth", {}, 1, 1.001F, false},
      {"subnormals", {}, 3 * tiniest, 5 * tiniest, true},
      {"flushed to zero", {}, 5e-40F, 0, false},
      {"two ULPs across zero", compare::ulps(2), -tiniest, tiniest, true},
      {"one ULP too many", compare::ulps(1), -tiniest, tiniest, false},
      {"at the absolute limit", compare::absolute(0.5), 1, 1.5F, true},
      {"past the absolute limit", compare::absolute(0.4), 1, 1.5F, false},
      {"relative to the larger", compare::relative(0.5), 1, 2, true},
      {"both limits add up", compare::tolerance(0.5, 0.25), 1, 2, true},
      {"past both limits", compare::tolerance(0.5, 0.2), 1, 2, false},
      {"ignored", compare::ignored(), 1, not_a_number, true},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(mismatch_of<float>({c.left}, {c.right}, floats, c.rule).count == 0, c.agree)
        << c.name;
    EXPECT_EQ(mismatch_of<float>({c.right}, {c.left}, floats, c.rule).count == 0, c.agree)
        << c.name;
  }
}

TEST(Comparison, RefusesTolerancesThatMeanNothing) {
  EXPECT_THROW(compare::absolute(-1), Error);
  EXPECT_THROW(compare::relative(not_a_number), Error);
  EXPECT_THROW(compare::tolerance(0, -1e-9), Error);
  EXPECT_THROW(compare::ulps(-1), Error);
}

TEST(Comparison, GivesSixteenBitFloatsOnlyAFewRoundings) {
  const Layout halves = scalar_layout("__half", Scalar::float16, 2);
  EXPECT_EQ(mismatch_of<std::uint16_t>({0x3c00, 0x7e00, 1}, {0x3c02, 0x7fff, 2}, halves).count, 0);
  const Mismatch half = mismatch_of<std::uint16_t>({0x3c00, 0xfc00}, {0x3c14, 0xfbff}, halves);
  EXPECT_EQ(half.first.right, "1.0195");
  EXPECT_EQ(half.worst.left, "-inf");
  EXPECT_EQ(half.worst.right, "-65504");

  const Layout bfloats = scalar_layout("__nv_bfloat16", Scalar::bfloat16, 2);
  EXPECT_EQ(mismatch_of<std::uint16_t>({0x3f80}, {0x3f82}, bfloats).count, 0);
  EXPECT_EQ(mismatch_of<std::uint16_t>({0x3f80}, {0x3f88}, bfloats).first.right, "1.062");
}

TEST(Comparison, HoldsDoublesToTheirOwnPrecision) {
  const Layout doubles = scalar_layout("double", Scalar::float64, 8);
  EXPECT_EQ(mismatch_of<double>({1}, {1 + 1e-14}, doubles).count, 0);
  EXPECT_EQ(mismatch_of<double>({1}, {1 + 1e-9}, doubles).first.right, "1.000000001");
  EXPECT_EQ(mismatch_of<double>({1.7e308}, {-1.7e308}, doubles).count, 1);
}

TEST(Comparison, LetsContractionPassWhereTermsCancel) {
  const std::vector<float> x = random_floats(100'000, 1);
  const std::vector<float> y = random_floats(x.size(), 2);
  std::vector<float> plain;
  std::vector<float> fused;
  for (std::size_t i = 0; i < x.size(); ++i) {
    plain.push_back(x[i] * x[i] - y[i] * y[i]);
    fused.push_back(std::fma(x[i], x[i], -(y[i] * y[i])));
  }
  EXPECT_GT(mismatch_of(plain, fused, floats, compare::ulps(1000)).count, 0);
  EXPECT_EQ(mismatch_of(plain, fused, floats).count, 0);
}

TEST(Comparison, LetsLongSumsPassButNotAMissingTerm) {
  constexpr std::size_t terms = 4096;
  constexpr std::size_t outputs = 1000;
  const std::vector<float> a = random_floats(terms, 3);
  const std::vector<float> b = random_floats(terms + outputs, 4);
  std::vector<float> plain(outputs);
  std::vector<float> fused(outputs);
  for (std::size_t i = 0; i < outputs; ++i) {
    for (std::size_t k = 0; k < terms; ++k) {
      plain[i] += a[k] * b[i + k];
      fused[i] = std::fma(a[k], b[i + k], fused[i]);
    }
  }
  EXPECT_EQ(mismatch_of(plain, fused, floats).count, 0);
  fused[7] -= a[0] * b[7];
  EXPECT_EQ(mismatch_of(plain, fused, floats).count, 1);
}

TEST(Comparison, TakesNoScaleFromOutliersOrPoison) {
  const std::vector<float> left{1, 2, 1e30F, infinity, infinity, poison, poison, poison};
  std::vector<float> right = left;
  right[0] = 1.001F;
  EXPECT_EQ(mismatch_of(left, right, floats).count, 1);
}

TEST(Comparison, DoesNotToleratePoisonAmongHugeValues) {
  const Mismatch found = mismatch_of<float>({1e20F, 1e20F, 0}, {1e20F, 1e20F, poison}, floats);
  EXPECT_EQ(found.first.right, "-431602080 (unwritten)");
}

TEST(Comparison, NamesTheFirstAndTheWorstInteger) {
  const Mismatch found =
      mismatch_of<int>({1, 2, INT32_MIN, 4}, {1, 3, INT32_MAX, -9}, ints, compare::absolute(99));
  EXPECT_EQ(found.count, 3);
  EXPECT_EQ(found.total, 4);
  EXPECT_EQ(found.first.element, 1);
  EXPECT_EQ(found.worst.offset, 8);
  EXPECT_EQ(found.worst.left, "-2147483648");
  EXPECT_EQ(found.worst.right, "2147483647");
}

TEST(Comparison, TheWorstFloatIsFurthestBeyondItsTolerance) {
  const Mismatch found = mismatch_of<float>({1000, 1}, {1100, 2}, floats, compare::relative(0.01));
  EXPECT_EQ(found.worst.element, 1);
}

TEST(Comparison, NamesTheMemberOfAStruct) {
  const Mismatch found = mismatch_of<Particle>({{}, {1, {2, 3}}}, {{}, {1, {2.5F, 9}}}, particles);
  EXPECT_EQ(found.count, 1);
  EXPECT_EQ(found.first.member, ".position[0]");
  EXPECT_EQ(found.worst.member, ".position[1]");
  EXPECT_EQ(found.worst.offset, 20);
}

TEST(Comparison, ComparesOnlyTheBitsOfBitFields) {
  const Layout flags{"Flags", 1, {{.path = ".a", .bits = 0x03}, {.path = ".b", .bits = 0x0c}}};
  EXPECT_EQ(mismatch_of<std::uint8_t>({0x05}, {0xf5}, flags).count, 0);
  EXPECT_EQ(mismatch_of<std::uint8_t>({0x05}, {0x09}, flags).first.member, ".b");
}

TEST(Comparison, TreatsAllHostPointersAsOne) {
  const Layout pointers = scalar_layout("int*", Scalar::pointer, 8);
  const auto agrees = [&](Address left, Address right) {
    return mismatch_of<Address>({left}, {right}, pointers).count == 0;
  };
  constexpr Address host = 0x7ffe'0000'1000;
  constexpr Address device = address_space::buffer_address(0);
  EXPECT_TRUE(agrees(host, host + 64));
  EXPECT_FALSE(agrees(host, 0));
  EXPECT_FALSE(agrees(host, device));
  EXPECT_FALSE(agrees(device, device + 4));
  EXPECT_FALSE(agrees(host, 0xcdcd'cdcd'cdcd'cdcd));
}

TEST(Comparison, AsksAComparatorOnlyAboutElementsThatDiffer) {
  int calls = 0;
  const Rule rule = custom_rule<Particle>([&](const Particle& left, const Particle& right) {
    ++calls;
    return left.tag <= right.tag;
  });
  const Mismatch found =
      mismatch_of<Particle>({{1}, {1}, {3, {1, 1}}}, {{1}, {2}, {2, {1, 99}}}, particles, rule);
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(found.count, 1);
  EXPECT_EQ(found.worst.member, ".tag");
}

TEST(Comparison, LooksOnlyAtWhatATerabyteHolds) {
  constexpr std::uint64_t size = std::uint64_t{1} << 38;
  Contents left(size * sizeof(float), poison_byte);
  Contents right = left;
  store(left, size - 1, 1.F);
  store(right, 5, 1.F);
  EXPECT_EQ(compare_contents(left, right, floats, {}).value_or(Mismatch{}).count, 2);
  EXPECT_FALSE(compare_contents(left, right, floats, compare::unordered()));
}

TEST(Comparison, EmptyMemoriesAgree) {
  EXPECT_EQ(mismatch_of<float>({}, {}, floats).count, 0);
}

// Elements of any size, with random padding, changed near the chunks' edges.
TEST(Comparison, AgreesWithAByteByByteOracle) {
  std::mt19937 random(5);
  for (const std::size_t size : {3, 7, 12, 1000, 70'001, 140'000}) {
    const Layout layout{"Padded", size, {{.offset = 1, .count = size - 2}}};
    const std::size_t bytes = (4 * Contents::chunk_bytes / size + 1) * size;
    for (int round = 0; round < 10; ++round) {
      const Contents left(bytes, poison_byte);
      Contents right = left;
      std::set<std::uint64_t> changed;
      for (int change = 0; change < 5; ++change) {
        const std::size_t at = (1 + random() % 3) * Contents::chunk_bytes + random() % 16 - 8;
        store(right, at, std::uint8_t{0});
        if (at % size != 0 && at % size != size - 1) {
          changed.insert(at / size);
        }
      }
      const Mismatch found = compare_contents(left, right, layout, {}).value_or(Mismatch{});
      EXPECT_EQ(found.count, changed.size()) << "size " << size << ", round " << round;
      EXPECT_EQ(found.first.element, changed.empty() ? 0 : *changed.begin());
    }
  }
}

}  // namespace
}  // namespace warpdiff::detail::harness
