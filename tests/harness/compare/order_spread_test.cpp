#include "harness/compare/order_spread.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "tests/harness/compare/memory.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Whether order explains a change of `steps` ULP in the first of 32 sums. Another order of the
/// emulator changes the first sum by 1 ULP, and all the others by `usual_steps`.
template <class Bits>
bool order_explains(Scalar scalar, Bits start, Bits steps, Bits usual_steps = 10) {
  const std::vector<Bits> own(32, start);
  std::vector<Bits> reordered(own.size(), static_cast<Bits>(start + usual_steps));
  reordered.front() = start + 1;
  std::vector<Bits> other = own;
  other.front() += steps;

  const Layout layout = scalar_layout("sum", scalar, sizeof(Bits));
  const Contents result = contents_of(own);
  const std::vector<Contents> others{contents_of(reordered)};
  return beyond_order_spread(result, others, contents_of(other), layout).beyond_reach == result;
}

TEST(OrderSpread, AFloatIsHeldToItsOwnRange) {
  EXPECT_TRUE(order_explains<std::uint32_t>(Scalar::float32, 0x3f800000, 2));
  EXPECT_FALSE(order_explains<std::uint32_t>(Scalar::float32, 0x3f800000, 3));
}

TEST(OrderSpread, ANarrowFloatIsHeldToThreeTimesTheUsualRange) {
  EXPECT_TRUE(order_explains<std::uint16_t>(Scalar::bfloat16, 0x3f80, 31));
  EXPECT_FALSE(order_explains<std::uint16_t>(Scalar::bfloat16, 0x3f80, 32));
}

TEST(OrderSpread, ANarrowFloatBorrowsLittleFromSumsOfAnotherScale) {
  EXPECT_TRUE(order_explains<std::uint16_t>(Scalar::float16, 0x3c00, 49, 500));
  EXPECT_FALSE(order_explains<std::uint16_t>(Scalar::float16, 0x3c00, 50, 500));
}

template <class T>
OrderEffect effect_between(Scalar scalar, const std::vector<T>& own, const std::vector<T>& other,
                           Writers writers = Writers::stay) {
  const std::vector<Contents> reordered{contents_of(other)};
  return effect_of_order(contents_of(own), reordered, scalar_layout("item", scalar, sizeof(T)),
                         writers);
}

TEST(OrderEffect, SumsThatCanBePairedOffByChanceAreNoList) {
  EXPECT_EQ(effect_between<std::uint16_t>(Scalar::float16, {0x6680, 0x66a0}, {0x66a1, 0x6681}),
            OrderEffect::changes_values);
  EXPECT_EQ(effect_between<float>(Scalar::float32, {1000, 1001}, {1001.001F, 1000.001F}),
            OrderEffect::changes_values);
}

TEST(OrderEffect, SuchSumsAreAListIfTheirWritersChangePlaces) {
  EXPECT_EQ(
      effect_between<float>(Scalar::float32, {1000, 1001}, {1001.001F, 1000.001F}, Writers::move),
      OrderEffect::moves_elements);
}

TEST(OrderEffect, AListHasTheSameElementsInEveryOrder) {
  EXPECT_EQ(effect_between<std::uint16_t>(Scalar::float16, {0x6680, 0x66a0}, {0x66a0, 0x6680}),
            OrderEffect::moves_elements);
  EXPECT_EQ(effect_between<float>(Scalar::float32, {1, 1000}, {1000.001F, 1}),
            OrderEffect::moves_elements);
  EXPECT_EQ(effect_between<int>(Scalar::signed_integer, {1, 2}, {3, 1}), OrderEffect::unclear);
}

}  // namespace
}  // namespace warpdiff::detail::harness
